-- What staff did with a ticket outlasts the question, and can be listed and undone.

ALTER TABLE tickets
    ADD stands_apart boolean NOT NULL DEFAULT false, -- No answer on it is reused until staff say so.
    ADD settled_at timestamptz, -- When staff last answered, approved, retracted or closed.
    ADD settled_by bigint REFERENCES people ON DELETE SET NULL,
    ADD undo jsonb; -- The ids and flags that put the ticket back as it was before that. Null if nothing can be undone.
UPDATE tickets SET stands_apart = is_reusable IS FALSE, (settled_at, settled_by) = (
    SELECT ruled_at, person_id FROM rulings WHERE ticket_id = tickets.id ORDER BY id DESC LIMIT 1);

-- The questions that staff have ruled on, without their words or their askers. See Fingerprint in likeness.py.
CREATE TABLE ruled_questions (
    ticket_id bigint NOT NULL REFERENCES tickets ON DELETE CASCADE,
    digest text NOT NULL,
    outline jsonb NOT NULL,
    asked_on date NOT NULL, -- In the course's time zone.
    wrong_passage_id bigint REFERENCES passages ON DELETE SET NULL, -- What the bot quoted, if staff overruled that.
    PRIMARY KEY (ticket_id, digest, asked_on, outline)
);
CREATE INDEX ON ruled_questions (digest);
CREATE INDEX ON ruled_questions (wrong_passage_id);

-- What a member of staff typed into a form in chat that could not be sent. Their next form opens with it.
CREATE TABLE unsent_answers (
    ticket_id bigint NOT NULL REFERENCES tickets ON DELETE CASCADE,
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    text text NOT NULL,
    PRIMARY KEY (ticket_id, person_id)
);
