-- Questions that were declined or rated down, each sorted into a gap. A row is deleted with its question.

CREATE TABLE gap_questions (
    question_id bigint PRIMARY KEY REFERENCES questions ON DELETE CASCADE,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    gap integer, -- The gap's number in its course. This and the next two are null for a personal matter.
    wording text, -- The question as it stands alone.
    vector vector,
    is_setup_trouble boolean NOT NULL DEFAULT false,
    drawn_from bigint[] NOT NULL DEFAULT '{}', -- The earlier questions of the thread that went into the wording.
    searched_in text, -- A digest of the documents in which an answer was last looked for.
    closed_as text CHECK (closed_as IN ('personal', 'dismissed', 'in the documents')),
    ruling_id bigint REFERENCES rulings ON DELETE SET NULL -- Staff's answer. If they undo it, the question is open again.
);
CREATE INDEX ON gap_questions (course_id, question_id) WHERE closed_as IS NULL AND ruling_id IS NULL;
CREATE INDEX ON gap_questions (course_id, gap);
CREATE INDEX ON gap_questions (ruling_id) WHERE ruling_id IS NOT NULL;
CREATE INDEX gap_follow_ups ON gap_questions (question_id) WHERE drawn_from <> '{}';

-- The wording of a follow-up repeats earlier questions, so it goes when one of those is erased or expires.
CREATE FUNCTION delete_gap_follow_ups() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM gap_questions WHERE drawn_from <> '{}' AND drawn_from && ARRAY(SELECT id FROM deleted);
    RETURN NULL;
END $$;
CREATE TRIGGER delete_gap_follow_ups AFTER DELETE ON questions REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION delete_gap_follow_ups();

-- The rulings that have been compared with the gaps.
CREATE TABLE gap_rulings (
    ruling_id bigint PRIMARY KEY REFERENCES rulings ON DELETE CASCADE
);

CREATE INDEX declined_answers ON answers (question_id) WHERE outcome IN ('not_found', 'unsure');
CREATE INDEX thumbs_down ON ratings (course_id, answer_id) WHERE rating = 'down';
