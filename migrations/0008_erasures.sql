CREATE TABLE erasures (
    line text PRIMARY KEY -- The time, a salt, and the salted hash of the person's id.
);
