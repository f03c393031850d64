-- How staff run a course

ALTER TABLE courses
    ADD profile text NOT NULL DEFAULT 'course' CHECK (profile IN ('course', 'team')),
    ADD graded_work text NOT NULL DEFAULT 'hints' CHECK (graded_work IN ('explain', 'hints', 'refuse')),
    ADD prompt text NOT NULL DEFAULT '',
    ADD support text NOT NULL DEFAULT '',
    ADD time_zone text NOT NULL DEFAULT '', -- Empty for the machine's.
    ADD overdue_hours double precision NOT NULL DEFAULT 12;

CREATE TABLE pauses (
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz -- Null until staff resume.
);
CREATE INDEX ON pauses (course_id);

CREATE TABLE staff (
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE,
    is_instructor boolean NOT NULL,
    PRIMARY KEY (course_id, person_id)
);
CREATE INDEX ON staff (person_id);

CREATE TABLE invitations (
    code_sha256 bytea PRIMARY KEY,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

CREATE TABLE channels (
    platform text NOT NULL,
    channel text NOT NULL,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    purpose text NOT NULL CHECK (purpose IN ('questions', 'staff', 'announcements')),
    mode text NOT NULL CHECK (mode IN ('mentions', 'all', 'drafts')),
    PRIMARY KEY (platform, channel)
);

-- Where the bot no longer speaks unless it is mentioned.
CREATE TABLE staff_threads (
    platform text NOT NULL,
    thread text NOT NULL,
    PRIMARY KEY (platform, thread)
);

-- The staff's queue

CREATE TABLE tickets (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    course_id bigint NOT NULL REFERENCES courses ON DELETE CASCADE,
    person_id bigint REFERENCES people ON DELETE CASCADE, -- Whose personal matter it is. Null if it is nobody's.
    claimed_by bigint REFERENCES people ON DELETE SET NULL,
    raised_at timestamptz DEFAULT now(), -- When it was last put before staff. Null while nobody waits.
    reminders integer NOT NULL DEFAULT 0,
    round integer NOT NULL DEFAULT 0, -- Counts the times that it was put before staff anew.
    is_reusable boolean -- Null until that is decided, mostly when staff first answer.
);
CREATE INDEX ON tickets (course_id);
CREATE INDEX ON tickets (raised_at) WHERE raised_at IS NOT NULL;

-- What staff decided. A ticket's latest one holds.
CREATE TABLE rulings (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ticket_id bigint NOT NULL REFERENCES tickets ON DELETE CASCADE,
    person_id bigint REFERENCES people ON DELETE SET NULL,
    kind text NOT NULL CHECK (kind IN ('approved', 'written', 'retracted')),
    text text NOT NULL,
    as_of timestamptz NOT NULL, -- It takes no account of text that is newer than this.
    ruled_at timestamptz NOT NULL DEFAULT now(),
    is_overruled boolean NOT NULL DEFAULT false
);
CREATE INDEX ON rulings (ticket_id);

-- What the documents said on the matter. The ruling lapses when one of them changes.
CREATE TABLE ruling_sources (
    ruling_id bigint NOT NULL REFERENCES rulings ON DELETE CASCADE,
    rank integer NOT NULL,
    passage_id bigint REFERENCES passages ON DELETE SET NULL,
    lines int4range NOT NULL,
    cited boolean NOT NULL,
    part smallint,
    superseded boolean NOT NULL,
    PRIMARY KEY (ruling_id, rank)
);
CREATE INDEX ON ruling_sources (passage_id);

-- Why a question is before staff.
CREATE TABLE referrals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    question_id bigint NOT NULL REFERENCES questions ON DELETE CASCADE,
    person_id bigint NOT NULL REFERENCES people ON DELETE CASCADE, -- Who referred it. Anyone in a channel can.
    cause text NOT NULL CHECK (cause IN ('asked', 'not_found', 'thumbs_down', 'draft')),
    comment text NOT NULL,
    is_personal boolean NOT NULL, -- The comment is.
    ticket_id bigint REFERENCES tickets ON DELETE CASCADE, -- Null until it is filed.
    is_waiting boolean NOT NULL DEFAULT true,
    UNIQUE (question_id, person_id, cause)
);
CREATE INDEX ON referrals (ticket_id);
CREATE INDEX ON referrals (person_id);

ALTER TABLE answers
    ADD ruling_id bigint REFERENCES rulings ON DELETE SET NULL, -- The staff's answer that this one repeats.
    ADD is_overruled boolean NOT NULL DEFAULT false;
CREATE INDEX ON answers (ruling_id) WHERE ruling_id IS NOT NULL;
CREATE INDEX ON questions (course_id);

ALTER TABLE ratings ADD reason text NOT NULL DEFAULT '';

-- Delivery

-- A row outlives what the message said, so that a resend is known for one.
ALTER TABLE inbox
    ADD kind text NOT NULL DEFAULT 'question' CHECK (kind IN ('question', 'upload', 'announcement')),
    ADD author text, -- The platform's id. Null once the message is erased or passed over.
    ADD thread text,
    ADD home_channel text, -- Null in a direct message.
    ADD link text,
    ADD course_id bigint REFERENCES courses ON DELETE CASCADE,
    ADD is_addressed boolean NOT NULL DEFAULT true,
    ADD text text, -- This and the next two are null once the message has been dealt with.
    ADD files jsonb,
    ADD pasted text, -- What was read from the files.
    ADD has_unread_files boolean NOT NULL DEFAULT false,
    ADD refusal text, -- Why it has no course.
    ADD digest bytea, -- Of what it said, to tell an edit from a link preview.
    ADD revision double precision NOT NULL DEFAULT 0, -- The platform's time of the last edit.
    ADD is_erased boolean NOT NULL DEFAULT false,
    ADD is_draft boolean NOT NULL DEFAULT false, -- Its answer goes to staff, not to the asker.
    ADD is_first boolean NOT NULL DEFAULT false, -- Its author's first question, so the bot says what it is.
    ADD announcement text, -- The name of the document that holds its words.
    ADD documents text[] NOT NULL DEFAULT '{}', -- The names of those that its files became.
    ADD priority integer NOT NULL DEFAULT 0,
    ADD written_at timestamptz NOT NULL DEFAULT now(),
    ADD received_at timestamptz NOT NULL DEFAULT now(), -- Of its last edit.
    DROP CONSTRAINT inbox_question_id_fkey,
    ADD FOREIGN KEY (question_id) REFERENCES questions ON DELETE SET NULL;
UPDATE inbox SET
    (author, thread, course_id, written_at, received_at) = (platform_user, questions.thread, questions.course_id, asked_at, asked_at),
    home_channel = CASE
        WHEN inbox.platform = 'slack' AND inbox.channel NOT LIKE 'D%' THEN inbox.channel
        -- A Discord conversation is in a server if the bot was to start a thread for it.
        WHEN inbox.platform = 'discord' THEN (
            SELECT opener.channel FROM inbox opener
            WHERE opener.platform = 'discord' AND opener.reply_thread = questions.thread LIMIT 1)
    END
    FROM questions JOIN identities USING (person_id, platform) WHERE questions.id = question_id;
CREATE INDEX ON inbox (platform, thread);
CREATE INDEX ON inbox (platform, author);
CREATE INDEX ON inbox (announcement) WHERE announcement IS NOT NULL;

-- A row says where a message goes and what it is about. Its words are chosen each time it is delivered.
ALTER TABLE posts DROP CONSTRAINT posts_inbox_id_fkey;
ALTER TABLE posts RENAME inbox_id TO outbox_id;
ALTER TABLE outbox
    DROP CONSTRAINT outbox_pkey,
    ALTER inbox_id DROP NOT NULL,
    ADD id bigint,
    ADD key text UNIQUE, -- What makes it the same message, when a step is repeated.
    ADD kind text NOT NULL DEFAULT 'reply' CHECK (kind IN ('reply', 'notice', 'source', 'ticket', 'ruling')),
    ADD platform text,
    ADD channel text, -- Null until the recipient's direct messages are opened.
    ADD thread text,
    ADD reply_to text,
    ADD recipient text,
    ADD buttons text[] NOT NULL DEFAULT '{}', -- Of a notice.
    ADD ticket_id bigint REFERENCES tickets ON DELETE SET NULL,
    ADD ruling_id bigint REFERENCES rulings ON DELETE SET NULL,
    ADD is_withdrawn boolean NOT NULL DEFAULT false, -- Its posts are to be deleted, and then the row.
    ADD created_at timestamptz NOT NULL DEFAULT now();
UPDATE outbox SET (id, key, platform, channel, thread, reply_to, created_at) =
    (inbox.id, 'reply:' || inbox.id, inbox.platform, inbox.channel, reply_thread, message, received_at)
    FROM inbox WHERE inbox.id = inbox_id;
ALTER TABLE outbox ADD PRIMARY KEY (id), ALTER key SET NOT NULL, ALTER platform SET NOT NULL;
ALTER TABLE outbox ALTER id ADD GENERATED ALWAYS AS IDENTITY;
SELECT setval(pg_get_serial_sequence('outbox', 'id'), coalesce(max(id), 0) + 1, false) FROM outbox;
ALTER TABLE posts ADD FOREIGN KEY (outbox_id) REFERENCES outbox ON DELETE CASCADE;
CREATE INDEX ON outbox (inbox_id);
CREATE INDEX ON outbox (ticket_id) WHERE ticket_id IS NOT NULL;
CREATE INDEX ON outbox (ruling_id) WHERE ruling_id IS NOT NULL;
CREATE INDEX ON outbox (created_at);

UPDATE procrastinate_jobs SET args = jsonb_build_object('row_id', args -> 'inbox_id');

CREATE TABLE gateways (
    platform text PRIMARY KEY,
    heard_until timestamptz, -- Every message before this is in the inbox.
    starts timestamptz[] NOT NULL DEFAULT '{}' -- Of the last hour.
);
