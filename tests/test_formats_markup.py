"""HTML, Markdown, Quarto and LaTeX."""

import random
import shutil
from pathlib import Path

import pytest

from deskmate.documents.files import named_files
from deskmate.errors import DeskmateError
from samples import read, shown, withheld


def kinds(suffix, text):
    return [(block.heading_level or block.kind, block.text) for block in read(suffix, text) if not block.staff_only]


def test_html_reads_as_a_browser_shows_it():
    page = """<head><title>Tab</title><style>.c1{text-decoration:line-through} @media print{.c2{display:none}}</style>
        </head><body><nav>Home</nav><script>x = 1</script><h2>Essay<a href="#essay" class=headerlink>¶</a></h2>
        <p class=c2>Due <s>May 1</s><span class=c1>May 2</span> <b>May</b>
        3<sup>rd</sup><!-- or 4 -->, 10<sup>2</sup> words<p hidden>No<p style="DISPLAY: none">No
        <ol start=3><li><p>See <a href="https://example.org">this</a><ul><li>Inner</ul><li>Next</ol>
        <pre>if a &lt; b:\n    go()</pre><dl><dt>Office<dd>B12</dl></body></html><p>Last"""
    assert kinds(".html", page) == [
        (2, "Essay"),
        ("text", "Due May 3rd, 10^2 words"),
        ("item", "3. See this (https://example.org)"),
        ("item", "Inner"),
        ("item", "4. Next"),
        ("code", "if a < b:\n    go()"),
        ("text", "Office: B12"),
        ("text", "Last"),
    ]


@pytest.mark.parametrize("suffix", [".html", ".md", ".qmd"])
def test_html_tables_keep_their_heads_across_spans(suffix):
    table = """<table><caption>Essays</caption>
<tr><th rowspan=2>Unit<th colspan=2>Due<tr><th>Outline<th>Final
<tr><td rowspan=2>One<td><del>Oct 2</del><td>Oct 9
<tr><td style="text-decoration: line-through">Nov 1<td>Nov 9<span class=solution>42</span>
<tr hidden><td>Two<td>Dec 1<td>Dec 9</table>"""
    assert shown(suffix, table) == ["Essays", "Unit: One | Due Final: Oct 9", "Unit: One | Due Final: Nov 9"]


def test_a_table_that_lays_out_a_page_is_not_read_as_rows():
    page = "<table><tr><td>Menu<td><h1>Labs</h1><table><tr><th>Lab<th>Due<tr><td>1<td>Oct 3</table></table>"
    assert kinds(".html", page) == [("text", "Menu"), (1, "Labs"), ("row", "Lab: 1 | Due: Oct 3")]


@pytest.mark.parametrize(
    ("suffix", "box"),
    [
        (".html", "<details><summary><b>Solution</b></summary><p>Secret</details>"),
        (".html", "<details open><summary>Click to see the answer</summary>Secret</details>"),
        (".html", '<div class="box solution">Secret</div>'),
        (".html", '<div class="admonition"><p class="admonition-title">Solution to Exercise 1<p>Secret</div>'),
        (".md", "<details>\n<summary>Answer</summary>\n\n- Secret\n\n```\nSecret\n```\n\n</details>"),
        (".md", "> ## Solution\n> Secret\n{: .solution}"),
        (".qmd", "::: {.solution}\n::: {.callout-note}\nSecret\n:::\nSecret\n:::"),
        (".qmd", '::: {.callout-tip collapse="true"}\n## Solution\nSecret\n:::'),
        (".qmd", '::: {.callout-tip title="Answer"}\nSecret\n:::'),
        (".qmd", '::: {.content-visible when-profile="key"}\nSecret\n:::'),
        (".qmd", "::: notes\nSecret\n:::"),
        (".qmd", "[Secret]{.solution}"),
        (".qmd", "```{r}\n#| label: ex-1-solution\nSecret\n```"),
        (".rmd", "```{r ex1, echo = params$key}\nSecret\n```"),
        (".rmd", "```{solution}\nSecret\n```"),
        (".tex", r"\begin{solution}[2in] Secret \begin{tabular}{ll} a & Secret \end{tabular} \end{solution}"),
        (".tex", r"\printanswers \ifprintanswers Secret \ifx a b Secret \fi Secret \fi"),
        (".tex", r"\newif\ifstudent \ifstudent \else Secret \fi"),
        (".tex", r"\newcommand{\sol}[1]{\textbf{#1}} \sol{Secret {and} more}"),
        (".tex", r"\newcommand{\reveal}[1]{\ifsolutions #1\fi} \reveal{Secret}"),
        (".tex", r"\newenvironment{red}{\ifanswers}{\fi} \begin{red}Secret\end{red}"),
        (".tex", r"\ifthenelse{\boolean{solutions}}{Secret}{}"),
        (".tex", r"$\answer{Secret}$"),
    ],
)
def test_a_marked_solution_is_for_staff(suffix, box):
    text = f"Before\n\n{box}\n\nAfter\n"
    assert shown(suffix, text) == ["Before", "After"]
    assert "Secret" in str(withheld(suffix, text))


def test_markdown_keeps_lists_code_formulas_and_extra_cells():
    text = (
        "- One\n  - Two\n\n```py\nif a:\n    b\n```\n\n$a_1 * b_1 * c$ costs $5, not *$6*, <your name>\n\n"
        "<b></b> <!-- Old\n\nOlder -->\n\n"
        "{% comment %}\nOld\n{% endcomment %}\n\n| Day | Time |\n|-|-|\n| Mon | 2 pm | B12 |\n"
    )
    assert kinds(".md", text) == [
        ("item", "One"),
        ("item", "Two"),
        ("code", "if a:\n    b"),
        ("text", "a_1 * b_1 * c costs $5, not $6, <your name>"),
        ("row", "Day: Mon | Time: 2 pm | B12"),
    ]


def test_a_draft_page_is_for_staff():
    text = "---\ntitle: Week 1: acids\ndraft: true # for now\n---\nText"
    assert withheld(".md", text) == {"draft pages": ["Week 1: acids", "Text"]}


def test_quarto_reads_as_it_renders():
    text = """---
title: "Lab 1"
due: 2026-03-04
execute:
  echo: false
---
## Steps {#sec-steps .unnumbered}
::: callout-important
Due {{< meta due >}}, [not]{.underline} `r later`. {{< pagebreak >}}
:::
::: {.content-hidden}
Gone
:::
::: {.content-hidden when-format="pdf"}
Online
:::
```{r}
gone()
```
```{r, echo=TRUE, include=FALSE}
gone()
```
```{python}
#| echo: true
# A comment
::: = 1
```
"""
    assert withheld(".qmd", text) == {}
    assert kinds(".qmd", text) == [
        (1, "Lab 1"),
        ("text", "due: 2026-03-04"),
        (2, "Steps"),
        ("text", "Due 2026-03-04, not (computed value)."),
        ("text", "Online"),
        ("code", "# A comment\n::: = 1"),
    ]


def test_latex_reads_as_it_prints():
    text = r"""\documentclass{article}\newcommand{\due}{May~3}\newcommand{\hide}[1]{}\newif\iflate\latetrue
\title{Caf\'e notes}\begin{document}\maketitle
\section*[Short]{Essay}\label{essay} Due \sout{May 1} \due\hide{May 2}, worth 20\%. % or 30
\iffalse May 4 \ifx a b\fi May 5 \else Be \fi \iflate brief\else long\fi. \vspace{1cm}
\begin{comment} May 6 \end{comment}
\begin{enumerate}\item Find $\frac{a+b}{2} \leq x^{n+1} \alpha$. \item See \href{https://a.org/b%20c}{this}.
\end{enumerate}
\begin{tabular}{|l|p{2cm}|l|}\toprule Week & Topic & Due \\ \cmidrule(lr){1-2}
\multirow{2}{*}{1} & Q\&A & \textbf{Quiz} \\[2pt] & \multicolumn{2}{c}{None} \\ \hline\end{tabular}
\begin{verbatim}
if a:
    b % 2
\end{verbatim}
\end{document} May 7"""
    assert kinds(".tex", text) == [
        (1, "Café notes"),
        (3, "Essay"),
        ("text", "Due May 3, worth 20%. Be brief."),
        ("item", "1. Find (a+b)/2 ≤ x^(n+1) α."),
        ("item", "2. See this (https://a.org/b%20c)."),
        ("row", "Week: 1 | Topic: Q&A | Due: Quiz"),
        ("row", "Week: 1 | Topic / Due: None"),
        ("code", "if a:\n    b % 2"),
    ]


def test_latex_styles_and_symbols_leave_only_their_text():
    text = r"\emph{See} \url{https://a.org/b_c}\ldots{} \underline{now}, {\bf for} \$5 \& 5\%{} in \LaTeX{} \textbf {A}"
    assert shown(".tex", text) == ["See https://a.org/b_c… now, for $5 & 5% in LaTeX A"]


def test_a_formula_loses_no_command():
    assert shown(".tex", r"$a \ne b$, $\binom{n}{k} \le 2$") == ["a ≠ b, (n choose k) ≤ 2"]


def test_a_latex_problem_ends_the_solution_before_it():
    problem = r"\begin{problem}Add.\end{problem}"
    text = rf"{problem}\begin{{proof}}[Solution]Secret\end{{proof}}{problem}\paragraph{{Solution}}Secret{problem}"
    assert shown(".tex", text) == ["Problem", "Add."] * 3


def test_an_exam_does_not_give_its_answers_away():
    text = r"""\begin{questions}\question[5] Water is \fillin[wet].
        \begin{choices}\choice No \CorrectChoice Yes\end{choices}\end{questions}"""
    assert shown(".tex", text) == ["Question 1.", "(5 points) Water is ____ .", "(a) No", "(b) Yes"]


@pytest.mark.parametrize(
    ("suffix", "text", "cause"),
    [
        (".html", "<div>" * 5000, "nest more than 200"),
        (".md", ">" * 500 + " a", "nest more than 60"),
        (".tex", r"\textbf" + r"\sol{" * 500, "still open at its end"),
        (".tex", r"\def\a{\b\b}\def\b{\a\a}\a", "Loop encountered"),
        (".tex", r"\section{Open", "still open at its end; close it, or add its PDF"),
        (".tex", "\\def\\item{\n}Hello.\nBring a pen}.\nBye.", "at “Bring a pen}.”; correct that line"),
    ],
    ids=["html", "markdown", "braces", "recursion", "unclosed", "stray"],
)
def test_markup_past_a_limit_is_refused(suffix, text, cause):
    with pytest.raises(DeskmateError, match=cause):
        read(suffix, text)


WRAPPERS = {
    ".html": (
        ["<div>§</div>", "<ul><li>§</li></ul>", "<em>§</em>"],
        ["<div class=solution>§</div>"],
        "<div hidden>§</div>",
    ),
    ".qmd": (["\n::: box\n§\n:::\n", "\n\n§\n\n"], ["\n::: solution\n§\n:::\n"], "\n::: {.content-hidden}\n§\n:::\n"),
    ".tex": (
        [r"\textbf{§}", r"\begin{itemize}\item §\end{itemize}", r"\iftrue §\fi "],
        [r"\begin{solution}§\end{solution}", r"\ifprintanswers §\fi ", r"\solution{§}"],
        r"\iffalse §\fi ",
    ),
}


@pytest.mark.parametrize("suffix", WRAPPERS)
@pytest.mark.parametrize("seed", range(20))
def test_however_parts_nest_each_word_reaches_its_audience(suffix, seed):
    chance = random.Random(seed)
    plain, secret, gone = WRAPPERS[suffix]
    words = {0: [], 1: [], 2: []}

    def part(depth, secrecy):
        if not depth or chance.random() < 0.2:
            words[secrecy].append(f"w{sum(map(len, words.values()))}")
            return f" {words[secrecy][-1]} "
        own = chance.choice([0, 0, 0, 1, 2])
        inner = "".join(part(depth - 1, max(secrecy, own)) for _ in range(chance.randint(1, 3)))
        return chance.choice([plain, secret, [gone]][own]).replace("§", inner)

    blocks = read(suffix, "".join(part(4, 0) for _ in range(3)))
    assert [word for block in blocks if not block.staff_only for word in block.text.split()] == words[0]
    assert {word for block in blocks if block.staff_only for word in block.text.split()} == set(words[1])


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        (".md", r"So $\frac{1}{2}mv^2 \le E_{max}$"),
        (".qmd", r"So \(\frac{1}{2}mv^2 \le E_{max}\)"),
        (".txt", r"So $$\frac{1}{2}mv^2 \le E_{max}$$"),
        (".rst", r"So :math:`\frac{1}{2}mv^2 \le E_{max}`"),
        (".html", r"So \[\frac{1}{2}mv^2 \le E_{max}\]"),
        (
            ".html",
            "So <math><mfrac><mn>1</mn><mn>2</mn></mfrac><mi>m</mi><msup><mi>v</mi><mn>2</mn></msup><mo>≤</mo>"
            "<msub><mi>E</mi><mrow><mi>m</mi><mi>a</mi><mi>x</mi></mrow></msub></math>",
        ),
    ],
)
def test_a_formula_is_shown_as_plain_text(suffix, text):
    assert shown(suffix, text) == ["So 1/2 mv^2 ≤ E_(max)"]


def test_prices_and_code_are_not_formulas():
    text = "It costs $5-$10, or $20 with df$a and df$b in $HOME/$USER."
    assert shown(".md", f"{text} `$x_1$`") == [f"{text} $x_1$"]


def test_latex_keeps_labels_and_the_text_of_commands_that_pandoc_does_not_know():
    text = r"""\begin{frame}{Plan}\begin{itemize}\item[Week 4] \fbox{\mystyle{Exam}}\today\end{itemize}\end{frame}
        \begin{tabularx}{\textwidth}{@{}>{\bf}lL{2cm}}Lab & Due \\ \hline 1 & May 2\end{tabularx}"""
    assert shown(".tex", text) == ["Plan", "Week 4 Exam", "Lab: 1 | Due: May 2"]


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_latex_project_is_one_document_and_reads_nothing_outside_the_upload(tmp_path, is_zipped):
    (tmp_path / "outside.tex").write_text("Private")
    files = {
        "main.tex": r"""\documentclass{article}\usepackage{amsmath,course}\input parts/dates
            \begin{document}\include{parts/rules} % \input{old}
            \input{solutions}\input{../outside}\input{OUTSIDE}\lstinputlisting{OUTSIDE}\end{document}""",
        "course.sty": r"\ProvidesPackage{course}\newcommand{\room}[1]{Hall #1}\def\x@y{\@z}",
        "parts/dates.tex": r"\def\final{May 11}",
        "parts/rules.tex": r"The final is on \final{} in \room{3}. \input{parts/late.tex}",
        "parts/late.tex": "Be on time.",
        "solutions.tex": "It is 42.",
        "old.tex": "May 4",
    }
    for name, text in files.items():
        (path := tmp_path / "course" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("OUTSIDE", str(tmp_path / "outside.tex")))
    given = shutil.make_archive(tmp_path / "course", "zip", tmp_path / "course") if is_zipped else tmp_path / "course"
    main, old = named_files([Path(given)]).files
    assert (main.name, old.name) == ("main.tex", "old.tex")
    assert shown(".tex", main.read()) == ["The final is on May 11 in Hall 3.", "Be on time."]
    assert withheld(".tex", main.read()) == {"solutions": ["It is 42."]}
    assert "the file ../outside.tex, which was not added with it" in [b.left_out for b in read(".tex", main.read())]


def test_a_command_from_a_missing_file_leaves_a_visible_gap():
    assert shown(".tex", r"\input dates The exam is on \examdate.") == ["The exam is on […]."]


def test_a_command_that_prints_only_in_the_solutions_is_for_staff():
    text = r"\ifsolutions\newcommand{\reveal}[1]{#1}\else\newcommand{\reveal}[1]{}\fi Add. \reveal{Secret}"
    assert shown(".tex", text) == ["Add."]
    assert shown(".tex", r"\ifstudent\def\x#1{}\else\def\x#1{#1}\fi Add. \x{Secret}") == ["Add."]


def test_latex_tables_have_each_row_once_and_a_phantom_stays_unseen():
    text = r"""\title{Plan}\frame{\titlepage}\begin{longtable} {ll} Week & Topic \\ \hline\endfirsthead
        Week & Topic \\ \hline\endhead 1 & \begin{tabular}{l}Acids\\Bases\end{tabular} \\ \end{longtable}
        $\phantom{42}$"""
    assert shown(".tex", text) == ["Plan", "Week: 1 | Topic: Acids; Bases"]


def test_commands_straight_after_an_unknown_one_keep_their_meaning():
    text = r"""\def\due{May 1}\newif\iflate\vspace{1cm}\def\due{May 3}
        \centering\latetrue
        \mine{}\section{Essay}\mine{}\sout{May 2} \iflate\due\fi"""
    assert kinds(".tex", text) == [(1, "Essay"), ("text", "May 3")]


def test_latex_keeps_the_code_and_the_notes_in_a_documents_own_environments():
    text = r"""\lstnewenvironment{python}{}{}\newtheorem{note}{Note}
\begin{python}
rate = {1: "5%"
\end{python}
\DefineVerbatimEnvironment{solutioncode}{Verbatim}{}\begin{solutioncode}
rate = 7
\end{solutioncode}
\begin{note}Bring a pen.\end{note}
\begin{mystery} a } b \end{mystery}
\input\chosen"""
    assert shown(".tex", text) == ['rate = {1: "5%"', "Note.", "Bring a pen."]
    assert withheld(".tex", text) == {"solutions": ["rate = 7"]}
    unread = [block.left_out for block in read(".tex", text) if block.left_out]
    assert unread == ["the file chosen.tex, which was not added with it", "the environment mystery"]
