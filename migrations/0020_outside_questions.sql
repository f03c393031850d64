-- Questions that somebody asked outside Slack and Discord: by the API, the terminal or a plugin's adapter.
-- A batch or an evaluation has no rows here, and so never comes before staff.
CREATE TABLE outside_questions (
    question_id bigint PRIMARY KEY REFERENCES questions ON DELETE CASCADE,
    return_address text, -- Staff's reply is shown when the same person next asks from here. Null if it cannot be.
    is_confidential boolean NOT NULL, -- Only the asker reads what is shown at that address.
    -- Null unless it is a follow-up. Then it holds the question before, if a client sent that along and it is not personal.
    earlier_question text,
    earlier_answer_id bigint REFERENCES answers ON DELETE SET NULL, -- Set instead if the question before is stored.
    told_ruling_id bigint -- The reply that the asker was last shown. It is no foreign key, so that an undo is noticed.
);
CREATE INDEX ON outside_questions (earlier_answer_id) WHERE earlier_answer_id IS NOT NULL;

-- How a reward model scored the answer in a ticket, so that the queue can be ordered without running the model again.
CREATE TABLE ticket_rewards (
    ticket_id bigint PRIMARY KEY REFERENCES tickets ON DELETE CASCADE,
    model_id bigint NOT NULL REFERENCES models ON DELETE CASCADE,
    round integer NOT NULL, -- The ticket's round. A ticket that is opened again may hold another answer.
    reward double precision -- Null if the bot gave no answer.
);

CREATE INDEX ON tickets (course_id, id) WHERE raised_at IS NOT NULL;
CREATE INDEX ON tickets (course_id, settled_at DESC, id) WHERE raised_at IS NULL;
