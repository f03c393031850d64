-- Set when a document is read again and turns out to say more on the matter than staff saw when they ruled.
ALTER TABLE rulings ADD is_outdated boolean NOT NULL DEFAULT false;
