-- Each section takes a file from the format before it to its own, and a new file goes through them all.
-- A section that was released never changes.

-- ==== Format 1

-- One row: a copy of the parts that give the embeddings their meaning.
CREATE TABLE model (
    name TEXT NOT NULL,
    settings TEXT NOT NULL,  -- JSON: the detector, the encoder and its fingerprint, the measure, the learner
    heads BLOB NOT NULL      -- safetensors: the projection and the learner
);

-- The history. Every row below names the event that stated it, so that one origin can be dropped alone.
CREATE TABLE event (
    id INTEGER PRIMARY KEY,
    origin TEXT NOT NULL,  -- bundled, taught, imported or forgotten
    text TEXT NOT NULL,    -- the model's name, the lesson, the file's URI, or the word
    time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ', 'now'))
);

CREATE TABLE concept (
    id INTEGER PRIMARY KEY,
    role TEXT NOT NULL  -- concept or attribute
);

-- A concept's IRIs: the one minted here, and that of the imported term which it was matched with.
CREATE TABLE term (
    iri TEXT PRIMARY KEY,
    concept INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    event INTEGER NOT NULL REFERENCES event
);
CREATE INDEX term_concept ON term (concept);

-- A concept's oldest label is its main name.
CREATE TABLE label (
    id INTEGER PRIMARY KEY,
    concept INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    text TEXT NOT NULL,
    language TEXT NOT NULL,  -- empty where none was given
    key TEXT NOT NULL,       -- the folded text
    event INTEGER NOT NULL REFERENCES event,
    UNIQUE (concept, text, language, event)
);
CREATE INDEX label_key ON label (key);

CREATE TABLE fact (
    subject INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    relation TEXT NOT NULL,  -- kind_of, value_of or same_kind
    object INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    event INTEGER NOT NULL REFERENCES event,
    PRIMARY KEY (subject, relation, object, event)
) WITHOUT ROWID;
CREATE INDEX fact_object ON fact (object, relation);
CREATE INDEX fact_relation ON fact (relation) WHERE relation != 'kind_of';

-- Vectors are little-endian float32.
CREATE TABLE example (
    id INTEGER PRIMARY KEY,
    concept INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    features BLOB NOT NULL,
    crop BLOB NOT NULL,  -- JPEG
    box TEXT NOT NULL,   -- JSON: x0, y0, x1, y1
    picture_hash TEXT NOT NULL,
    event INTEGER NOT NULL REFERENCES event,
    UNIQUE (concept, picture_hash, box)
);
CREATE INDEX example_picture ON example (picture_hash);

-- A word may have several. A lesson replaces the one that the learner made, and keeps the pretrained one.
CREATE TABLE embedding (
    id INTEGER PRIMARY KEY,
    concept INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    origin TEXT NOT NULL,  -- bundled or taught
    vector BLOB NOT NULL   -- the measure's concept, then the scale and the bias of its log odds
);
CREATE INDEX embedding_concept ON embedding (concept, origin);

-- ==== Format 2

CREATE TABLE definition (
    concept INTEGER PRIMARY KEY REFERENCES concept ON DELETE CASCADE,
    program TEXT NOT NULL,  -- in the notation, with IRIs for concepts and attributes, since names change
    event INTEGER NOT NULL REFERENCES event
);

-- ==== Format 3

-- A word may also have several taught embeddings, one for each of its forms, and an embedding's id is never used again.

-- As `example`, for an object that the concept does not hold of.
CREATE TABLE counter_example (
    id INTEGER PRIMARY KEY,
    concept INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    features BLOB NOT NULL,
    crop BLOB NOT NULL,
    box TEXT NOT NULL,
    picture_hash TEXT NOT NULL,
    event INTEGER NOT NULL REFERENCES event,
    UNIQUE (concept, picture_hash, box)
);
CREATE INDEX counter_example_picture ON counter_example (picture_hash);

-- Two objects of which "subject RELATION anchor" was said, or denied. A relation is no concept, and goes by its name.
CREATE TABLE pair (
    id INTEGER PRIMARY KEY,
    relation TEXT NOT NULL,
    holds INTEGER NOT NULL,
    subject TEXT NOT NULL,  -- JSON: the box
    anchor TEXT NOT NULL,
    picture_hash TEXT NOT NULL,
    event INTEGER NOT NULL REFERENCES event,
    UNIQUE (relation, picture_hash, subject, anchor)
);

-- ==== Format 4

-- That the subject is a part of the object ("meronym") or bears a user's own metaconcept to it, or that it does not.
CREATE TABLE link (
    subject INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    metaconcept TEXT NOT NULL,
    object INTEGER NOT NULL REFERENCES concept ON DELETE CASCADE,
    holds INTEGER NOT NULL,
    event INTEGER NOT NULL REFERENCES event,
    PRIMARY KEY (subject, metaconcept, object, holds)
) WITHOUT ROWID;
CREATE INDEX link_object ON link (object, metaconcept, holds);
