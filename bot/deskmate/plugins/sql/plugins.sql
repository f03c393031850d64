{% import "courses/sql/access.sql" as access %}
{% set person_id = "(SELECT person_id FROM identities WHERE platform || ':' || platform_user = :person)" %}
{# The rows of one plugin's storage in a course: a person's, or the course's own if :person is null. #}
{% set owned = "course_id = :course_id AND plugin = :plugin
                AND (person_id = " ~ person_id ~ " OR person_id IS NULL AND :person::text IS NULL)" %}

-- name: switches
-- A plugin that is on by default has no row until staff change something.
SELECT * FROM (
    SELECT * FROM course_plugins
    UNION ALL
    SELECT id, name_on, true, false, '{}' FROM courses, unnest(:on_by_default::text[]) name_on
    WHERE NOT EXISTS (SELECT FROM course_plugins WHERE course_id = courses.id AND plugin = name_on)
) switches WHERE course_id = coalesce(:course_id, course_id) AND (is_on OR NOT :on_only) ORDER BY course_id, plugin;

-- name: set_switch!
INSERT INTO course_plugins VALUES (:course_id, :plugin, :is_on, :has_checks)
ON CONFLICT (course_id, plugin) DO UPDATE SET is_on = excluded.is_on, has_checks = excluded.has_checks;

-- name: set_settings!
INSERT INTO course_plugins (course_id, plugin, is_on, settings) VALUES (:course_id, :plugin, :is_on, :settings)
ON CONFLICT (course_id, plugin) DO UPDATE SET settings = excluded.settings;

-- name: record_fault!
INSERT INTO plugin_faults VALUES (:plugin, :fault) ON CONFLICT (plugin) DO UPDATE SET fault = :fault, at = now();

-- name: faults
SELECT * FROM plugin_faults;

-- name: claim_job$
-- Returns no row if the job was already queued for this due time.
INSERT INTO plugin_jobs (course_id, plugin, job, due) VALUES (:course_id, :plugin, :job, :due)
ON CONFLICT (course_id, plugin, job) DO UPDATE SET due = excluded.due WHERE plugin_jobs.due < excluded.due RETURNING id;

-- name: job^
SELECT * FROM plugin_jobs WHERE id = :id;

-- name: stored_value^
SELECT value FROM plugin_data WHERE {{ owned }} AND key = :key;

-- name: stored_keys
SELECT key FROM plugin_data WHERE {{ owned }} ORDER BY key;

-- name: store_value!
-- Nothing is stored for a person who is unknown or has been erased.
INSERT INTO plugin_data SELECT :course_id, :plugin, {{ person_id }}, :key, :value::jsonb
WHERE :person::text IS NULL OR {{ person_id }} IS NOT NULL
ON CONFLICT (course_id, plugin, coalesce(person_id, 0), key) DO UPDATE SET value = excluded.value;

-- name: delete_value!
DELETE FROM plugin_data WHERE {{ owned }} AND key = :key;

-- name: people_with_storage
SELECT DISTINCT platform || ':' || platform_user AS id FROM plugin_data JOIN identities USING (person_id)
WHERE course_id = :course_id AND plugin = :plugin ORDER BY id;

-- name: person_id$
SELECT {{ person_id }};

-- name: readable_documents
-- The version holds all that decides what a plugin reads of a document.
SELECT name, dated_at AS date, coalesce(category, '') AS category,
    concat_ws(' ', version_id, in_full, shown_parts, extract(epoch FROM dated_at),
              {{ access.times_of_picks("readable.id") }}) AS version
FROM ({{ access.readable_documents() }}) readable ORDER BY name;

-- name: readable_passages
SELECT * FROM ({{ access.readable_passages() }}) passages WHERE lower(document) = lower(:name);

-- name: state_for_plugin$
-- It changes with the course's documents and settings, and with the plugin's settings and storage. A row's xmin
-- changes whenever the row is written.
SELECT concat_ws(' ', (SELECT sum(xmin::text::bigint) FROM documents WHERE course_id = :course_id),
    (SELECT xmin FROM courses WHERE id = :course_id),
    (SELECT xmin FROM course_plugins WHERE course_id = :course_id AND plugin = :plugin),
    (SELECT sum(xmin::text::bigint) FROM plugin_data WHERE course_id = :course_id AND plugin = :plugin));

-- name: stored_file^
SELECT name, original FROM documents JOIN versions ON versions.id = version_id
WHERE course_id = :course_id AND lower(name) = lower(:name);
