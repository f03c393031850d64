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
SELECT passages.*, name AS document, '' AS language, release_at
FROM passages JOIN documents USING (version_id)
WHERE documents.id = :id AND first_line + length(kinds) > :start AND first_line <= :stop;

-- name: original_file$
SELECT original FROM versions JOIN documents ON version_id = versions.id WHERE documents.id = :id;

-- name: document_parts
-- Each kind of staff-only passage in the document, with the number of its first line.
SELECT staff_only AS name, min(first_line) AS first_line, shows_hidden OR staff_only = ANY(shown_parts) AS is_shown
FROM passages JOIN documents USING (version_id)
WHERE documents.id = :id AND staff_only <> '' GROUP BY 1, 3 ORDER BY 1;

-- name: set_shown_parts!
UPDATE documents SET shows_hidden = false, shown_parts = :parts WHERE id = :id;

-- name: matching_documents
-- The ids of the documents whose name, category or author holds every one of the words.
SELECT id FROM documents
WHERE course_id = :course_id AND version_id IS NOT NULL AND (:audience = '' OR audience = :audience) AND NOT EXISTS (
    SELECT FROM unnest(:words::text[]) word WHERE strpos(lower(concat_ws(' ', name, category, author)), lower(word)) = 0)
ORDER BY CASE WHEN :newest_first THEN version_id END DESC, lower(name);
