"""The learned parser: tokens to forms, for the sentences that the grammar has no rule for."""
