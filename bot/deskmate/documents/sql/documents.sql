{% import "courses/sql/access.sql" as access %}

-- name: documents
-- A filter that is null lets every document through.
SELECT courses.name AS course, documents.name AS document, audience, added_at, release_at, author, category,
       documents.id, hold, closes_at, left_out, is_for_training,
       dated_at AS date, language, (SELECT count(*) FROM passages WHERE version_id = versions.id) AS passages,
       ARRAY(SELECT DISTINCT staff_only FROM passages
             WHERE version_id = versions.id AND staff_only <> '' AND NOT shows_hidden AND staff_only <> ALL(shown_parts)
             ORDER BY 1) AS staff_only
FROM documents JOIN courses ON courses.id = course_id JOIN versions ON versions.id = version_id
WHERE (:course_id::bigint IS NULL OR course_id = :course_id)
  AND (:ids::bigint[] IS NULL OR documents.id = ANY(:ids))
  AND (:name::text IS NULL OR lower(documents.name) = lower(:name))
ORDER BY 1, 2;

-- name: document_with_version^
SELECT name, audience, hold, closes_at, sha256, reading, dated_at
FROM documents LEFT JOIN versions ON versions.id = version_id
WHERE course_id = :course_id AND lower(name) = lower(:name);

-- name: is_name_taken$
-- Whether a different file from another folder has this name, or this folder's file has the longer name already.
SELECT 1 FROM documents JOIN versions ON versions.id = version_id
WHERE course_id = :course_id AND (
    lower(name) = lower(:name) AND lower(bundle) <> lower(:bundle) AND sha256 <> :sha256
    OR lower(name) = lower(:longer) AND lower(bundle) = lower(:bundle));

-- name: upsert_document^
INSERT INTO documents AS old (course_id, name, audience, hold, release_at, closes_at, author, category,
                              shows_hidden, bundle)
VALUES (:course_id, :name, :audience, :hold, :release_at, :closes_at, :author,
        coalesce(:category, :folder), coalesce(:shows_hidden, false), nullif(:bundle, ''))
ON CONFLICT (course_id, lower(name)) DO UPDATE SET
    name = excluded.name, audience = excluded.audience, hold = excluded.hold, closes_at = excluded.closes_at,
    release_at = coalesce(excluded.release_at, old.release_at), bundle = coalesce(old.bundle, excluded.bundle),
    author = coalesce(excluded.author, old.author), category = coalesce(:category, old.category),
    shows_hidden = coalesce(:shows_hidden, old.shows_hidden),
    shown_parts = CASE WHEN :shows_hidden::boolean IS NULL THEN old.shown_parts ELSE '{}' END
RETURNING id, version_id;

-- name: set_visibility!
UPDATE documents SET audience = :audience, hold = :hold WHERE id = :id;

-- name: set_for_training!
UPDATE documents SET is_for_training = :is_for_training WHERE course_id = :course_id AND name = :name;

-- name: overlap_with_open_documents
-- Each other document of the course that is for students, with the share of document :id's passages that it repeats.
WITH own AS (
    SELECT DISTINCT fingerprint FROM passages JOIN documents USING (version_id)
    WHERE documents.id = :id AND staff_only = ''),
shares AS (
    SELECT version_id, count(DISTINCT fingerprint)::real / (SELECT count(*) FROM own) AS share
    FROM passages JOIN own USING (fingerprint) GROUP BY 1)
SELECT name, coalesce(share, 0) AS share FROM documents LEFT JOIN shares USING (version_id)
WHERE course_id = (SELECT course_id FROM documents WHERE id = :id) AND id <> :id AND audience = 'students'
ORDER BY name;

-- name: documents_sharing_passages
SELECT name, documents.version_id, audience, passage_count, count(DISTINCT fingerprint) AS shared,
       max(hold::text) AS hold
FROM passages JOIN documents USING (version_id) JOIN versions ON versions.id = documents.version_id
WHERE fingerprint = ANY(:fingerprints) AND course_id = :course_id AND lower(name) <> lower(:name)
GROUP BY 1, 2, 3, 4 ORDER BY shared DESC, 2 LIMIT 3;

-- name: pdf_without_hidden_parts$
SELECT original FROM ({{ access.readable_documents() }}) documents JOIN versions ON versions.id = version_id
WHERE version_id = (SELECT version_id FROM passages WHERE id = :passage_id) AND name ILIKE '%%.pdf'
  AND (in_full OR NOT EXISTS (
      SELECT FROM passages WHERE version_id = versions.id AND staff_only <> '' AND staff_only <> ALL(shown_parts)));

-- name: passages_near
-- The readable passages of :passage_id's version that start within :reach lines of :line.
SELECT * FROM ({{ access.readable_passages() }}) passages
WHERE version_id = (SELECT version_id FROM passages WHERE id = :passage_id) AND abs(first_line - :line) <= :reach
ORDER BY first_line;

-- name: copy_staff_and_plugins!
WITH copied AS (INSERT INTO staff SELECT :new_id, person_id, is_instructor FROM staff WHERE course_id = :old_id)
INSERT INTO course_plugins
SELECT :new_id, plugin, is_on, has_checks, settings FROM course_plugins WHERE course_id = :old_id;

-- name: documents_except_announcements
SELECT * FROM documents WHERE course_id = :course_id AND category IS DISTINCT FROM 'announcements' AND NOT EXISTS (
    SELECT FROM inbox WHERE inbox.course_id = documents.course_id AND announcement = name)
ORDER BY name;
