-- The kinds of staff-only passages that students may see, such as "speaker notes". shows_hidden shows every kind.
ALTER TABLE documents ADD shown_parts text[] NOT NULL DEFAULT '{}';

-- An action that changed a value holds it as it was and as it became. A secret is never among them.
ALTER TABLE staff_log ADD old_value text, ADD new_value text,
    ADD subject_id bigint REFERENCES people ON DELETE SET NULL; -- The person whose role was changed.

-- What the console's list of first steps cannot tell from other tables.
ALTER TABLE courses ADD was_tried boolean NOT NULL DEFAULT false, ADD hides_first_steps boolean NOT NULL DEFAULT false;
