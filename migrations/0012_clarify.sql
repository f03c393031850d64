-- The bot may now ask back for the one fact that decides an answer.
ALTER TABLE answers DROP CONSTRAINT answers_outcome_check;
ALTER TABLE answers ADD CONSTRAINT answers_outcome_check
    CHECK (outcome IN ('answered', 'unsure', 'not_found', 'general', 'refused', 'clarify'));
