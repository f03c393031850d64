ALTER TABLE documents
    ADD hold text, -- Why it is staff-only until staff publish it by name. See knowledge/holding/holds.py.
    ADD closes_at timestamptz, -- Students see it only until then.
    ADD bundle text; -- The folder or zip that it came in, so that another one's file cannot overwrite it.

-- Nothing recorded why these are staff-only, so none of them is published along with others.
UPDATE documents SET hold = 'hidden' WHERE audience = 'staff';
