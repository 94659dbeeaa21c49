-- Datalog rules, in the order of their rows. See rules.py for how a text names its words.
CREATE TABLE rule (
    text TEXT NOT NULL,
    event INTEGER NOT NULL REFERENCES event,
    PRIMARY KEY (text, event)
);
