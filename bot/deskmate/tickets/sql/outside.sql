{# The questions on which staff's last word is not the one that the asker was last shown. A question belongs to the
   ticket that it was referred to, or whose ruling it was answered with. #}
{% macro untold() %}
SELECT questions.*, return_address, told_ruling_id, latest.id AS ruling_id
FROM questions JOIN outside_questions ON question_id = questions.id
    JOIN answers ON answers.question_id = questions.id, LATERAL (
    SELECT max(id) AS id FROM rulings WHERE ruled_at > asked_at AND id > coalesce(answers.ruling_id, 0)
      AND ticket_id IN (
        SELECT ticket_id FROM referrals WHERE referrals.question_id = questions.id AND NOT is_waiting
        UNION ALL SELECT ticket_id FROM rulings given WHERE given.id = answers.ruling_id AND rulings.kind <> 'approved')
    ) latest
WHERE (answers.ruling_id IS NOT NULL OR EXISTS (SELECT FROM referrals WHERE referrals.question_id = questions.id))
  AND latest.id IS DISTINCT FROM told_ruling_id
{% endmacro %}

-- name: insert_outside_question!
INSERT INTO outside_questions (question_id, return_address, is_confidential, earlier_question, earlier_answer_id)
VALUES (:question_id, :return_address, :is_confidential, :earlier_question, :earlier_answer_id);

-- name: outside_question^
SELECT return_address, is_confidential, coalesce(questions.text, earlier_question) AS earlier_question
FROM outside_questions LEFT JOIN answers ON answers.id = earlier_answer_id
    LEFT JOIN questions ON questions.id = answers.question_id
WHERE outside_questions.question_id = :question_id;

-- name: waiting_from_outside^
SELECT count(*) AS in_course, count(*) FILTER (WHERE referrals.person_id = :person_id) AS of_person
FROM tickets JOIN referrals ON ticket_id = tickets.id JOIN outside_questions USING (question_id)
WHERE course_id = :course_id AND raised_at IS NOT NULL AND is_waiting;

-- name: untold_replies
SELECT id, text, told_ruling_id, ruling_id FROM ({{ untold() }}) untold
WHERE person_id = :person_id AND course_id = :course_id AND return_address = :return_address
ORDER BY id LIMIT :most;

-- name: askers_with_replies
SELECT DISTINCT person_id, course_id, return_address, platform_user
FROM ({{ untold() }}) untold JOIN identities USING (person_id, platform)
WHERE platform = :platform AND return_address IS NOT NULL;

-- name: note_told!
UPDATE outside_questions SET told_ruling_id = :ruling_id WHERE question_id = ANY(:question_ids);
