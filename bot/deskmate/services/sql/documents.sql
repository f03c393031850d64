-- name: release_document_now!
UPDATE documents SET release_at = now() WHERE id = :id;

-- name: reopen_document!
UPDATE documents SET closes_at = NULL WHERE id = :id;

-- name: relabel_document!
UPDATE documents SET release_at = :release_at, author = :author, category = :category WHERE id = :id;

-- name: delete_document!
DELETE FROM documents WHERE id = :id;

-- name: document_with_passage$
SELECT documents.id FROM passages JOIN documents USING (version_id) WHERE passages.id = :passage_id;

-- name: passages_between_lines
SELECT passages.*, name AS document, '' AS language, release_at, shows_hidden
FROM passages JOIN documents USING (version_id)
WHERE documents.id = :id AND first_line + length(kinds) > :start AND first_line <= :stop;

-- name: original_file$
SELECT original FROM versions JOIN documents ON version_id = versions.id WHERE documents.id = :id;
