-- What a reader could not read. A version lists each {"location", "what"}, and a passage lists what its page lacks.
ALTER TABLE versions ADD left_out jsonb NOT NULL DEFAULT '[]';
ALTER TABLE passages ADD left_out text[] NOT NULL DEFAULT '{}';
