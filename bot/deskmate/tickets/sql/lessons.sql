-- name: insert_lesson$
INSERT INTO lessons (course_id, digest, question, answers, rating, preferences, passages, rater, is_staff, origins,
                     is_safety, question_id)
VALUES (:course_id, :digest, :question, :answers, :rating, :preferences, :passages, :rater, :is_staff, :origins,
        :is_safety, :question_id) ON CONFLICT DO NOTHING RETURNING id;

-- name: export_lessons
SELECT lessons.*, name FROM lessons LEFT JOIN courses ON courses.id = course_id
WHERE :course_id::bigint IS NULL OR course_id = :course_id ORDER BY lessons.id;
