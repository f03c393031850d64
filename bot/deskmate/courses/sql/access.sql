{# Who may see what. Every query that shows passages goes through this one predicate. #}

{# :audience is who can read the reply. #}
{% macro readable_documents(which="course_id = :course_id") %}
SELECT documents.*, dated_at, language, passage_count, term_count, :audience = 'staff' OR shows_hidden AS in_full
FROM documents JOIN versions ON versions.id = version_id
WHERE {{ which }}
  AND (:audience = 'staff' OR audience = 'students' AND (release_at IS NULL OR release_at <= now())
       AND (closes_at IS NULL OR closes_at > now()))
{% endmacro %}

{# Whether a passage of a readable document is itself readable. #}
{% set is_shown %} (in_full OR staff_only = '' OR staff_only = ANY(shown_parts)) {% endset %}

{# Whether a passage has the line of a row of conflict_sides. #}
{% macro has_line(passage, side) %}
{{ side }}.text = ANY(string_to_array({{ passage }}.text, E'\n'))
AND strpos({{ passage }}.heading || {{ passage }}.text, {{ side }}.section) > 0
{% endmacro %}

{# The first readable passage that has the line of a row of conflict_sides, as its document is today. #}
{% macro passage_of(side) %}
SELECT holder.*, readable.name AS document, readable.release_at, readable.language
FROM ({{ readable_documents("documents.id = " ~ side ~ ".document_id") }}) readable
    JOIN passages holder ON holder.version_id = readable.version_id
WHERE {{ is_shown }} AND {{ has_line("holder", side) }} ORDER BY holder.first_line LIMIT 1
{% endmacro %}

{# The sides that staff picked against, as `lost`, each with the side that they picked, as `won`. A pick holds only
   while its line can be read, so its words reach nobody whom its document is hidden from. #}
{% macro picks_in(document_id) %}
conflict_sides lost JOIN conflicts decided ON decided.id = lost.conflict_id AND decided.picked <> lost.side
    JOIN conflict_sides won ON won.conflict_id = decided.id AND won.side = decided.picked
WHERE lost.document_id = {{ document_id }} AND EXISTS ({{ passage_of("won") }})
{% endmacro %}

{# A text that changes with the picks against a document's lines. It is null if there are none. #}
{% macro times_of_picks(document_id) %}
(SELECT string_agg(' ' || extract(epoch FROM decided.decided_at), '' ORDER BY decided.id) FROM {{ picks_in(document_id) }})
{% endmacro %}

{# `corrections` is for documents/corrections.py. A picked line that has since lost to a third one lends no words. #}
{% macro readable_passages(documents=readable_documents()) %}
SELECT passages.*, documents.name AS document, documents.release_at, documents.language, (
    SELECT json_agg(json_build_object(
        'text', lost.text, 'section', lost.section, 'picked_at', decided.decided_at,
        'disputed', ARRAY(SELECT ARRAY[lower(span), upper(span)] FROM unnest(lost.disputed) span),
        'wording', CASE WHEN NOT EXISTS (
            SELECT FROM conflict_sides later JOIN conflicts ON conflicts.id = later.conflict_id AND picked <> later.side
            WHERE (later.document_id, later.text) = (won.document_id, won.text)) THEN won.wording END)
        ORDER BY decided.id)
    FROM {{ picks_in("documents.id") }} AND {{ has_line("passages", "lost") }}) AS corrections
FROM ({{ documents }}) documents JOIN passages ON passages.version_id = documents.version_id
WHERE {{ is_shown }}
{% endmacro %}

{# The outer query's passage_id as its document has it today. No row if it was changed, hidden or removed. #}
{% macro current_passage() %}
SELECT present.* FROM passages earlier JOIN versions its ON its.id = earlier.version_id,
    LATERAL ({{ readable_passages(readable_documents("documents.id = its.document_id")) }}) present
WHERE earlier.id = passage_id AND (present.id = earlier.id OR present.fingerprint = earlier.fingerprint)
  AND (present.heading, present.text) = (earlier.heading, earlier.text)
ORDER BY present.id = earlier.id DESC LIMIT 1
{% endmacro %}
