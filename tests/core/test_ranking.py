import pytest

from mcp_router import Catalog, explain, select_tools

from support import FILES_AND_GIT, OFFICE, ids, tool

CATALOG = Catalog(OFFICE, phrasebook=False)


def first(query, tools=CATALOG, **members):
    return select_tools(query, tools, **members).selected[0]


class TestNames:
    TOOLS = Catalog(
        [
            *OFFICE,
            tool("do_it", "Proceed.", "misc"),
            tool("who", "Name the caller.", "misc"),
            tool("get_me", "Profile of the caller.", "misc"),
            tool("loud", "Get get get me me, do it, read file, read file, read the file.", "misc"),
        ]
    )

    @pytest.mark.parametrize(
        "query",
        [
            *("do_it", "doIt", "DoIt", "DO-IT", "do it", "misc/do_it", "misc.do_it", "misc_do_it"),
            *("mcp__misc__do_it", "mcp_misc_do_it", "functions.do_it", "`do_it`"),
            "read the file with do_it, please",
        ],
    )
    def test_an_exact_name_is_first_in_any_style(self, query):
        choice = first(query, self.TOOLS)
        assert (choice.id, choice.reasons[0]) == ("misc/do_it", "relevance=1.00")
        assert choice.matched

    def test_a_name_with_accents(self):
        tools = [tool("météo"), tool("loud", "Météo, météo.", tags="météo")]
        choice = first("météo", tools)
        assert (choice.id, choice.relevance) == ("météo", 1.0)
        assert explain("météo", tools, "météo").bonus

    def test_a_name_that_is_one_stopword(self):
        assert first("who", self.TOOLS).id == "misc/who"

    @pytest.mark.parametrize(
        "query", ["get_me, diff, send_email and commit", "get_me diff sendEmail git/commit"]
    )
    def test_four_names_all_come_back(self, query):
        wanted = {"misc/get_me", "git/diff", "mail/send_email", "git/commit"}
        assert set(ids(select_tools(query, self.TOOLS, max_tools=4))) == wanted

    def test_plain_names_among_a_few_other_words(self):
        query = "load the tools diff, commit, get_me and send_email"
        wanted = {"misc/get_me", "git/diff", "mail/send_email", "git/commit"}
        assert wanted <= set(ids(select_tools(query, self.TOOLS)))

    def test_a_prefix_picks_the_server(self):
        twins = [tool("search", "Search.", "alpha"), tool("search", "Search.", "beta")]
        assert (
            first("beta/search", twins).id == first("mcp__beta__search", twins).id == "beta/search"
        )

    def test_the_spelling_asked_for_wins(self):
        twins = [tool("getUser", "Get a user."), tool("get_user", "Get a user.")]
        assert [first(name, twins).id for name in ("getUser", "get_user")] == [
            "getUser",
            "get_user",
        ]

    def test_the_end_of_a_path_is_no_name(self):
        assert first("delete the file /tmp/diff").id == "files/delete_file"


@pytest.mark.parametrize(
    ("query", "wanted", "evidence"),
    [
        ("show branches", "git/get_branch", {"branches": "branch"}),
        ("open a ticket", "tracker/create_issue", {"ticket": "issue"}),
        ("save this to a file", "files/write_file", {"save": "write"}),
        ("open a PR", "forge/create_pull_request", {"pr": "pull"}),
        ("what is running on k8s", "cluster/list_pods", {"k8s": "kubernetes"}),
        ("is it raining in town", "weather/get_forecast", {"raining": "weather"}),
        ("weather forcast", "weather/get_forecast", {"forcast": "forecast"}),
        ("list the direcotry", "files/list_directory", {"direcotry": "directory"}),
        ("get https://example.com/a/file", "web/fetch_url", {"https://example.com/a/file": "url"}),
        ("read ./mail/email.txt", "files/read_file", {"./mail/email.txt": "file"}),
        ("tell #weather about it", "chat/post_message", {"#weather": "channel"}),
        ("show ABC-123", "tracker/get_issue", {"abc-123": "issue"}),
        ("show acme/widgets", "forge/get_repository", {"acme/widgets": "repository"}),
        ('post a message "delete the file"', "chat/post_message", {"message": "message"}),
        ('"send an email"', "mail/send_email", {"email": "email"}),
        ("supprime le fichier", "files/delete_file", {"fichier": "file"}),
        ("发送邮件", "mail/send_email", {"邮件": "email"}),
        ("какая погода", "weather/get_forecast", {"погода": "weather"}),
        ("im Kanal veröffentlichen", "chat/post_message", {"veröffentlichen": "post"}),
        ("创建工单", "tracker/create_issue", {"工单": "issue"}),
    ],
)
def test_each_kind_of_match_shows_its_work(query, wanted, evidence):
    chosen = first(query)
    assert chosen.id == wanted
    assert evidence.items() <= chosen.matched.items()


@pytest.mark.parametrize(
    ("query", "description"),
    [
        ("ПИСЬМО", "Отправить письмо"),
        ("письма", "Отправить письмо"),
        ("明天天气怎么样", "查询城市天气"),
        ("明日の天気を教えて", "都市の天気を調べる"),
        ("내일 날씨가 어때요", "도시의 날씨를 조회합니다"),
        ("quelle est la meteo", "Donne la météo d'une ville"),
        ("STRASSE", "Sucht eine Straße"),
        ("ｗａｌｌｅｔ", "Open a wallet"),
        ("मौसम", "शहर का मौसम"),
        ("อากาศวันนี้", "พยากรณ์อากาศ"),
    ],
)
def test_every_script(query, description):
    tools = [*FILES_AND_GIT, tool("t1", description), tool("t2", "删除文件 Удалить файл")]
    assert first(query, tools).id == "t1"


@pytest.mark.parametrize("others", [[], FILES_AND_GIT])
def test_repeating_words_does_not_beat_a_name(others):
    padded = tool("media_helper", "Resize image, resize any image. " * 40)
    tools = [padded, tool("resize_image", "Change the dimensions."), *others]
    assert first("please resize my holiday image", tools).id == "resize_image"


def test_parameters_and_enum_values_are_searched():
    schema = {"properties": {"unit": {"anyOf": [{"enum": ["kelvin"]}]}}}
    tools = [tool("convert_a", "Convert."), tool("convert_b", "Convert.", inputSchema=schema)]
    assert first("convert to kelvin", tools).id == "convert_b"


def test_aliases_hold_both_ways_and_take_phrases():
    tools = [tool("list_opportunities", "List opportunities."), tool("list_zorbs", "List zorbs.")]
    assert select_tools("quux", tools).decision == "abstain"
    assert first("quux", tools, aliases={"quux": ["zorb"]}).matched == {"quux": "zorbs"}
    assert first("quux", tools, aliases={"zorb": "quux"}).id == "list_zorbs"
    assert first("my big deals", tools, aliases={"big deal": "opportunity"}).id == tools[0]["name"]


def test_extra_stopwords_are_ignored():
    assert select_tools("Emails", CATALOG, extra_stopwords="email").decision == "abstain"


@pytest.mark.parametrize("joint", [", then ", " and ", ". ", "\n"])
def test_each_step_gets_a_tool_before_any_gets_a_second(joint):
    near_twins = [
        tool(f"read_text_file_{n}", "Read the contents of a text file.") for n in range(5)
    ]
    query = f"read the contents of a text file{joint}send an email"
    assert "mail/send_email" in ids(select_tools(query, OFFICE + near_twins, max_tools=2))


def test_what_then_separates_is_answered_in_order():
    wanted = ["files/delete_file", "mail/send_email"]
    assert ids(select_tools("delete the file, then send an email", CATALOG))[:2] == wanted
    assert ids(select_tools("send an email, then delete the file", CATALOG))[:2] == wanted[::-1]


def test_and_between_nouns_starts_no_step():
    tools = [tool("salt_and_pepper", "Salt and pepper."), tool("salt"), tool("pepper")]
    assert first("some salt and pepper now", tools).id == "salt_and_pepper"


def test_tools_far_behind_the_best_do_not_fill_the_budget():
    assert ids(select_tools("send an email", CATALOG, budget_tokens=9_000))[2:] == []


@pytest.mark.parametrize("padding", [0, 2_000])
def test_the_default_floor_works_at_any_size(padding):
    tools = Catalog(
        FILES_AND_GIT + [tool(f"gadget_{n}", f"Spin widget {n}.") for n in range(padding)]
    )
    assert first("read a file", tools).id == "files/read_file"
    answer = select_tools("create a hotel booking in Lisbon", tools)
    assert answer.decision == "abstain"
    assert answer.reasons == ("unmatched:hotel,booking,lisbon", "no_candidate")


@pytest.mark.parametrize("word", ["search", "list", "get", "files"])
def test_one_common_word_that_every_tool_has_still_fits(word):
    tools = [tool(f"{word}_{thing}", f"{word} {thing}") for thing in ("cats", "dogs", "owls")]
    assert len(select_tools(word, tools).selected) == 3


@pytest.mark.parametrize(
    "query",
    ["x" * 32_000, "read a file then " * 1_800, "'\"`" * 10_000, "a/" * 16_000, "天" * 9_999],
)
def test_awkward_queries_get_an_answer(query):
    assert select_tools(query, CATALOG).total_tokens <= 800


def test_a_deprecated_tool_is_lowered_however_far_down_it_is():
    tools = [{"name": "zorb_quux_frob"}, {"name": "old", "description": "Frobs. DEPRECATED"}]
    why = explain("zorb quux frob", tools, "old")
    assert (why.is_candidate, why.factors["deprecated"] < 1) == (False, True)
