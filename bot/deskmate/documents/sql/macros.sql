{# Fragments that the queries of documents/ and search/ share. #}

{# The (term, occurrences) of a text, which adding and searching must work out alike. Letters are parted from digits
   and at slashes first, so that "HW3" matches "HW 3", and "exams/quizzes" is not taken for a path. #}
{% macro terms_of(language, text) %}
SELECT lexeme AS term, cardinality(positions) AS occurrences
FROM unnest(to_tsvector({{ language }}::text::regconfig,
    regexp_replace({{ text }}, '(?<=[[:alpha:]])(?=\d)|(?<=\d)(?=[[:alpha:]])|[/<>_-]', ' ', 'g')))
{% endmacro %}

{# Every passage of a collection, hidden ones too. It is for indexing, and never for a search. #}
{% macro all_passages() %}
SELECT passages.* FROM documents JOIN versions ON versions.id = version_id JOIN passages USING (version_id)
WHERE course_id = :course_id AND (language = 'english') = :english
{% endmacro %}

{% set collection_columns = "course_id, english, embedder, index_kind, index_metric, index_id, indexed_up_to" %}
