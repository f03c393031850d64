{# All but the long lists of questions and people that a model learnt from. #}
{% set columns = "models.id, course_id, kind, stage, base, parents, seed, fingerprint, data, needs_retraining, scores,
                  verdict, reason, measures, judged_against, started_at, finished_at" %}

-- name: models
-- :wanted is a JSON object of the values that the columns must have.
SELECT * FROM (SELECT {{ columns }} FROM models) found WHERE to_jsonb(found) @> :wanted ORDER BY id DESC;

-- name: promoted_models
-- Oldest promotion first. Weights cannot forget, so a model that learnt from an erased person no longer counts.
SELECT {{ columns }} FROM promotions JOIN models ON models.id = model_id
WHERE rolled_back_at IS NULL AND NOT needs_retraining AND base = ANY(:bases) ORDER BY promotions.id;

-- name: promoted_ids$
SELECT ARRAY(SELECT model_id FROM promotions WHERE rolled_back_at IS NULL);

-- name: models_taught_by
SELECT {{ columns }} FROM models
WHERE NOT needs_retraining
  AND people && ARRAY(SELECT person_id FROM identities WHERE platform = :platform AND platform_user = :user)
ORDER BY id DESC;

-- name: mark_announced
UPDATE models SET is_announced = true
WHERE verdict = 'passed' AND course_id IS NOT NULL AND NOT is_announced AND NOT needs_retraining
RETURNING {{ columns }};

-- name: insert_model$
INSERT INTO models (course_id, kind, stage, base, parents, seed, fingerprint, data, trained_on, people,
                    needs_retraining)
WITH parents AS (SELECT * FROM models WHERE id = ANY(:parents))
SELECT :course_id, :kind, :stage, :base, :parents, :seed, :fingerprint, :data,
       ARRAY(SELECT unnest(:trained_on::text[]) UNION SELECT unnest(trained_on) FROM parents),
       ARRAY(SELECT unnest(:people::bigint[]) UNION SELECT unnest(people) FROM parents),
       EXISTS (SELECT FROM parents WHERE needs_retraining)
           OR NOT :people::bigint[] <@ ARRAY(SELECT id FROM people WHERE id = ANY(:people))
RETURNING id;

-- name: withdraw_models!
UPDATE models SET needs_retraining = true, people = array_remove(people, :person_id) WHERE :person_id = ANY(people);

-- name: lock_promotions!
SELECT pg_advisory_xact_lock(hashtextextended('promotion', 0));

-- name: promote!
INSERT INTO promotions (model_id) VALUES (:model_id);

-- name: roll_back!
UPDATE promotions SET rolled_back_at = now()
WHERE id = (SELECT max(id) FROM promotions WHERE model_id = :model_id AND rolled_back_at IS NULL);
