-- The thumbs that people have put on the bot's answers as emoji. After downtime, these are compared with the
-- platform's. The ratings cannot serve for that, since a button also gives or changes one.
CREATE TABLE reactions (
    outbox_id bigint NOT NULL REFERENCES outbox ON DELETE CASCADE,
    message text NOT NULL, -- A long answer has several posts.
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    rating text NOT NULL CHECK (rating IN ('up', 'down')),
    PRIMARY KEY (outbox_id, message, person_id, rating)
);
CREATE INDEX ON reactions (person_id);

-- The reactions on earlier posts were not recorded, and taking them for new ones would reopen settled tickets.
ALTER TABLE posts ADD has_known_reactions boolean NOT NULL DEFAULT false;
ALTER TABLE posts ALTER has_known_reactions SET DEFAULT true;

-- heard_until stands still while the bot catches up, although it is connected.
ALTER TABLE gateways ADD connected_at timestamptz;
UPDATE gateways SET connected_at = heard_until;
