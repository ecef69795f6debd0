"""CSV as spreadsheets, scripts and people save it."""

import csv
import io
import json

import pytest

from deadpan.errors import DeadpanError
from deadpan.records import format_time
from deadpan.settings.reading import Reading
from deadpan.streams.sources.account import Account
from deadpan.streams.sources.label_file import read_label_file
from deadpan.streams.sources.labelled import read_examples
from tests.formats.samples import T0, comment, plain, posts_in, submission

ROWS = [
    comment("c1", "Late, again; café | shut"),
    comment("c2", 'She said "fine"\nand left', "t1_c1", T0 + 20),
]


def table(rows=ROWS, header=str, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerows([map(header, rows[0]), *(row.values() for row in rows)])
    return text.getvalue()


SAVED = {
    "clean": table(),
    "excel": "\ufeff" + table().replace("\n", "\r\n"),
    "doubled returns": table(lineterminator="\r\r\n"),
    "old mac": table(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "pipes": table(delimiter="|"),
    "hint": "sep=;\n" + table(delimiter=";"),
    "titles": "Comments,,,\n\nExported on Monday\n" + table() + ",,,,\n\n\x1a",
    "headings": table(header=lambda name: f" {name.replace('_', ' ').title()} "),
    "unended": table().rstrip(),
    "joined": table(ROWS[:1]) + "\ufeff" + table(ROWS[1:]),
    "indexed": table([{"": number, **row} for number, row in enumerate(ROWS)]),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_way_of_saving_equals_json(save, saved):
    account = Account()
    assert posts_in(save(SAVED[saved].encode()), account=account) == posts_in(save(*ROWS))
    assert account.read == 2


@pytest.mark.parametrize(
    "row",
    [
        {"id": "a2", "parent_id": "a1", "subreddit": "work", "text": "Lovely"},
        {"id": "p1", "subreddit": "work", "selftext": "Lovely"},
        {"id": "c1", "link_id": "t3_p1", "body": "Lovely", "context": "/r/work/comments/p1"},
    ],
)
def test_the_case_of_headings_changes_no_post(save, row):
    lower, upper = (table([row], header).encode() for header in (str.lower, str.upper))
    assert posts_in(save(lower)) == posts_in(save(upper)) != []


def test_made_ids_survive_a_spreadsheet(save):
    clean = b"date,text,likes,pinned\n2023-11-14,Hi,1200,True\n"
    resaved = b"Text;Date;Likes;Pinned\r\nHi;14.11.2023;1.200,00;TRUE\r\n"
    assert posts_in(save(clean)) == posts_in(save(resaved))


@pytest.mark.parametrize(
    ("raw", "made"),
    [
        (b"text\nNA\n", "h_a17959a0acdb3b8656c1"),
        (b"text,date,likes\nHi &amp; bye,2023-11-14 10:00,NA\n", "h_54a03acb6f162d9f3eef"),
        (b"title,selftext,subreddit,created_utc\nC,Body,x,1700000000\n", "h_d1c91bc6034fed6c58ba"),
        (b"content,date\nYo,45234.92\n", "h_1edd104f4af9b1d5b65d"),
        (b'{"response":"Sure","context":["A","B"],"label":"SARCASM"}\n', "h_55a54d8a5e5b2e9ddea4"),
    ],
)
def test_made_ids_are_those_of_the_first_release(save, raw, made):
    assert [post.id for post in posts_in(save(raw))] == [made]


def test_identical_undated_rows_are_distinct_but_a_copied_file_is_not(save):
    raw = b"text\nlol\nlol\nyes, really\n"
    assert [post.text for post in posts_in(save(raw), save(raw))] == ["lol", "lol", "yes, really"]


def test_comments_and_submissions_in_one_table(save):
    records = [submission(selftext="Buses instead"), comment("c1")]
    blank = dict.fromkeys({**records[0], **records[1]}, "")
    raw = table([{**blank, **record} for record in records]).encode()
    assert posts_in(save(raw)) == posts_in(save(*records))


def test_post_id_beside_a_comment_names_the_thread(save):
    posts = posts_in(save(b"post_id,comment_text,source\np1,One,reddit\np1,Two,reddit\n"))
    assert [post.thread_id for post in posts] == ["t3_p1", "t3_p1"]


def test_older_twarc_csv_and_python_bytes(save):
    references = "\"[{'type': '%s', 'id': '1'}]\""
    raw = f"id,text,referenced_tweets\n2,b'caf\\xc3\\xa9',{references}\n3,Hi,{references}\n"
    reply, repost = posts_in(save((raw % ("replied_to", "retweeted")).encode()))
    assert (reply.text, reply.parent_id, repost.status) == ("café", "1", "repost")


def test_flags_name_unusual_columns(save):
    path = save(b"key,text,words,answers,gold\n1,x,One,,yes\n2,x,Two,1,no\n")
    named = {"id_column": "key", "parent_column": "answers", "label_column": "gold"}
    posts = posts_in(path, reading=Reading(text_column="Words", **named))
    assert [(post.id, post.text, post.parent_id, post.label) for post in posts] == [
        ("1", "One", None, True),
        ("2", "Two", "1", False),
    ]
    with pytest.raises(DeadpanError, match="no column when, which --time-column names"):
        posts_in(path, reading=Reading(time_column="when"))


@pytest.mark.parametrize(
    ("row", "text"),
    [
        (b'b,"Great" he said,1', '"Great" he said'),
        (b'b,"never closed,1', '"never closed'),
        (b"b,one\rtwo,1", "one\ntwo"),
        (b'b, "one, two", 1', "one, two"),
        (b"b,too,many,cells", None),
        (b"Total,,", None),
    ],
)
def test_an_odd_row_costs_no_other(save, row, text):
    raw = b'id,text,created_utc\na,One,1\n%s\nc,Two,1\nd,"Three",1\n' % row
    rejects = []
    posts = {post.id: post.text for post in posts_in(save(raw), account=Account(rejects.append))}
    assert posts == {"a": "One", "c": "Two", "d": "Three", **({"b": text} if text else {})}
    assert [(each.origin[-2:], each.raw) for each in rejects] == ([] if text else [(":3", row)])


@pytest.mark.parametrize(
    "cell",
    [
        *("1700000000000", '"1,700,000,000"', "1.7E+09", "45244.9259259", "20231114221320"),
        *("2023-11-14 22:13:20", "2023-11-14T23:13:20+01:00", "2023-11-14 22:13:20 UTC"),
        *("11/14/2023 10:13:20 PM", "14.11.2023 22:13:20", '"Nov 14, 2023 17:13:20 EST"'),
        *("2023/11/14 22:13:20", "Wed Nov 15 2023 00:13:20 GMT+0200"),
    ],
)
def test_dates(save, cell):
    assert posts_in(save(f"id,text,date\n1,Hi,{cell}\n".encode()))[0].created == T0


def test_an_empty_flag_ignores_a_column(save):
    path = save(b"id,text,date\n1,Hi,two hours ago\n")
    with pytest.raises(DeadpanError, match="neither a date"):
        posts_in(path)
    assert posts_in(path, reading=Reading(time_column=""))[0].created is None


def test_date_and_time_in_two_columns(save):
    assert posts_in(save(b"text,date,time\nHi,2023-11-14,22:13:20\n"))[0].created == T0


def test_day_or_month_first(save):
    ambiguous = b"id,text,date\n1,Hi,02/01/1970\n"
    with pytest.raises(DeadpanError, match=r"line 2.*--date-order"):
        posts_in(save(ambiguous))
    assert posts_in(save(ambiguous), reading=Reading(date_order="day-first"))[0].created == 86400
    assert posts_in(save(ambiguous + b"2,Hi,25/12/1970\n"))[0].created == 86400
    assert posts_in(save(ambiguous + b"2,Hi,12/25/1970\n"))[0].created == 31 * 86400


@pytest.mark.parametrize("as_table", [False, True])
@pytest.mark.parametrize(
    ("cells", "day"),
    [
        ([2021, 2022], "2021-01-01"),
        ([2021.0, None], "2021-01-01"),
        ([202103, "2021-04-05"], "2021-03-01"),
        ([2021, 2500], "1970-01-01"),
        (["02.03.2024", "02.04.2024"], "2024-03-02"),
        (["02.03.2024", "13.02.2024"], "2024-03-02"),
        (["02.03.2024", "02.13.2024"], "2024-02-03"),
    ],
)
def test_a_date_is_read_as_the_rest_of_its_column_shows(save, as_table, cells, day):
    rows = [{"id": str(n), "text": "Hi", "date": cell} for n, cell in enumerate(cells)]
    posts = posts_in(save(table(rows).encode()) if as_table else save(*rows))
    assert [format_time(post.created)[:10] for post in posts if post.id == "0"] == [day]


def test_dotted_dates_are_settled_by_a_late_row(save):
    rows = [{"id": n, "text": "Hi", "date": "02.03.2024"} for n in range(1001)]
    posts = posts_in(save(table([*rows, {"id": "z", "text": "Hi", "date": "02.13.2024"}]).encode()))
    assert format_time(posts[0].created)[:10] == "2024-02-03"


def test_another_encoding_is_named_and_can_be_given(save):
    path = save(table().encode("cp1252"))
    with pytest.raises(DeadpanError, match=":2: not UTF-8"):
        posts_in(path)
    assert posts_in(path, reading=Reading(encoding="cp1252")) == posts_in(save(*ROWS))


def test_tabs_with_no_quoting_lose_no_row(save):
    texts = ['"Fine" she said', '"Never closed', "In between", 'A nail of 2"', "The last"]
    rows = [f"{number}\t0\t{text}\n" for number, text in enumerate(texts)]
    path = save("".join(["index\tlabel\ttext\n", *rows]).encode())
    assert [post.text for post in posts_in(path)] == texts


@pytest.mark.parametrize("text", ["@ana my aunt passed away", "- So\r\n\r\nmy aunt passed away"])
def test_tag_offsets_fit_the_text_that_csv_output_holds(replay, save, tmp_path, text):
    replay(save(comment("c1", text)), "--output", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        [row] = csv.DictReader(file)
    [tag] = json.loads(row["xphemisms"])
    assert row["text"].startswith("'")
    assert row["text"][tag["start"] : tag["end"]] == "passed away"


@pytest.mark.parametrize(
    "raw",
    [
        b"id,label\n101.0,1.0\n102.0,0.0\n103.0,\n",
        b"id,label\n101,1\n102,0\n103,NaN\n104,NA\n",
        b'{"id": 101.0, "label": 1}\n{"id": 102, "label": 0}\n{"id": 103, "label": NaN}\n',
    ],
)
def test_label_files_as_pandas_and_r_write_them(save, raw):
    assert read_label_file(save(raw), "utf-8").labels == {"101": True, "102": False}


def test_a_label_for_a_rounded_id_is_refused(save):
    with pytest.raises(DeadpanError, match=r":2: the id 1.5E\+18 has been rounded"):
        read_label_file(save(b"id,label\n1.5E+18,1\n"), "utf-8")


def test_a_row_is_not_taken_for_the_header(save):
    path = save(b"id,type,words\n1,comment,Rain again\n2,post,Lovely day\n")
    with pytest.raises(DeadpanError, match=r"id,type,words.*--text-column"):
        posts_in(path)
    named = posts_in(path, reading=Reading(text_column="words"))
    assert [post.text for post in named] == ["Rain again", "Lovely day"]


def test_nor_is_a_row_taken_for_a_better_header(save):
    path = save(b"text,genre,who\nRain again,comment,user\nLovely day,post,admin\n")
    assert [post.text for post in posts_in(path)] == ["Rain again", "Lovely day"]


@pytest.mark.parametrize("title", [b"Rain, as seen by Ana, 2024", b"Rain,,", b"Query,rain"])
def test_a_title_with_commas_is_still_a_title(save, title):
    assert [post.text for post in posts_in(save(title + b"\nno,text,likes\n1,Hi,2\n"))] == ["Hi"]


@pytest.mark.parametrize("missing", ["NA", float("nan")], ids=["R", "pandas"])
def test_missing_values_equal_empty_cells(save, missing):
    def read(blank):
        empty = dict.fromkeys(("title", "selftext", "body", "lang"), blank)
        reddit = [
            {"id": "p1", "subreddit": "trains", **empty, "title": "Shut", "selftext": "All day"},
            {"id": "p2", "subreddit": "trains", **empty, "title": "Open"},
            {"id": "c1", "subreddit": "trains", **empty, "body": "Lovely"},
        ]
        tweets = [
            {"tweet_id": "7", "text": "Hi", "retweet_id": blank, "in_reply_to_user_id": blank}
        ]
        files = (
            save(table(rows).encode()) if isinstance(blank, str) else save(*rows)
            for rows in (reddit, tweets)
        )
        return posts_in(*files)

    posts = read(missing)
    assert posts == read("")
    assert [(post.id, post.text, post.status) for post in posts] == [
        ("t3_p1", "Shut\n\nAll day", None),
        ("t3_p2", "Open", None),
        ("t1_c1", "Lovely", None),
        ("7", "Hi", None),
    ]


def test_a_post_may_say_only_na(save):
    posts = posts_in(save(submission(title="NA"), comment("c1", "NA")))
    assert [post.text for post in posts] == ["NA", "NA"]


def test_an_edit_is_timed_in_the_zone_of_its_post(save):
    path = save(b"id,text,created_at,edited_at\n1,Hi,2024-01-01 10:00,2024-01-01 10:05\n")
    [post] = posts_in(path, reading=Reading(time_zone="America/Chicago"))
    assert post.edited - post.created == 300


# pandas makes floats of a column of numbers that has a gap.
@pytest.mark.parametrize("date", [20240102, 20240102.0, 20240102000000, 20240102000000.0])
def test_a_compact_date_is_the_same_as_a_number_and_as_text(save, date):
    row = {"id": "1", "text": "Hi", "date": date}
    [post] = posts_in(save(row))
    assert [post] == posts_in(save(table([row]).encode()))
    assert post.created == 1_704_153_600


def test_a_label_does_not_keep_a_deleted_posts_text(save):
    path = save(b"id,text,deleted,label\n1,Gone,true,1\n2,Here,false,1\n")
    assert [(post.status, post.erased) for post in posts_in(path)] == [(None, True), (None, False)]


def test_a_label_goes_to_the_post_that_it_names(save):
    posts = save(
        *(plain(id, f"This is the post {id}", source="reddit") for id in ("1001", "1", "k3x9")),
        {"id": "12", "text": "This is the post 12", "edit_history_tweet_ids": ["11", "12"]},
    )
    [batch] = read_examples([posts], Reading(), save(b"id,label\n1,1\nt1_k3x9,0\n12,1\n"))
    found = {each.exchange.response.split()[-1]: each.label for each in batch}
    assert found == {"1": True, "k3x9": False, "12": True}
