"""Writes the dashboards: `python -m deploy.grafana.generate`."""

from pathlib import Path

from grafana_foundation_sdk.builders.dashboard import Dashboard, Row
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana.panels import board, chart, choice, distribution, figure, ranking, window

FOLDER = Path(__file__).with_name("dashboards")

_CHOSEN = 'source=~"$source", community=~"$community"'
_FILTERS = "source=${source:percentencode}&community=${community:percentencode}"
_PERIOD = "/arrived?from=${__from}&to=${__to}&" + _FILTERS
#: A point of a rate covers the window that ends at it. A later parameter overrides an earlier.
_POINT = "/arrived?to=${__value.time}&last=${window}&" + _FILTERS
_TOPIC = "&topic=${__field.labels.topic:percentencode}"


def _count(metric: str, by: str = "", where: str = "", over: str = "$window") -> str:
    labels = ", ".join(filter(None, [_CHOSEN, where]))
    return f"sum by ({by}) (increase(deadpan_{metric}_total{{{labels}}}[{over}]))"


def _scored(by: str = "", over: str = "$window") -> str:
    return _count("posts", by, 'status="scored"', over)


def _share(metric: str, by: str = "", over: str = "$window") -> str:
    return f"{_count(metric, by, over=over)} / ({_scored(by, over)} > 0)"


def _estimate(by: str = "", over: str = "$window") -> str:
    def scaled(count: str, name: str) -> str:
        factor = f"avg by (source) (last_over_time(deadpan_sarcasm_estimate_{name}[{over}]))"
        return f"{count} * on (source) group_left () {factor}"

    group = "source, community"
    found = scaled(_count("sarcasm_above_threshold", group, over=over), "slope")
    sarcastic = f"sum by ({by}) ({found} + {scaled(_scored(group, over), 'intercept')})"
    return f"clamp({sarcastic} / ({_scored(by, over)} > 0), 0, 1)"


def _tags(kind: str, by: str = "", over: str = "$window") -> str:
    return _count("xphemisms", by, f'kind="{kind}"', over)


def talk() -> Dashboard:
    """It reads the counters and no recording rule, so it also shows backfilled history."""
    whole = "$__range"
    corrected = "Corrected for the model's misses and false alarms. Click for the posts."
    panels = [
        figure("Posts scored", _scored(over=whole), "short", "In the period.", _PERIOD),
        figure("Estimated sarcasm", _estimate(over=whole), "percentunit", corrected, _PERIOD),
        figure(
            "Flagged",
            _share("sarcasm_flagged", over=whole),
            "percentunit",
            "By score or by a marker, false alarms included.",
            _PERIOD + "&show=sarcasm",
        ),
        figure(
            "Marked by the author",
            _share("sarcasm_marked", over=whole),
            "percentunit",
            "With /s, #sarcasm or the like.",
        ),
        *(
            figure(
                f"{kind.capitalize()}s",
                _tags(kind, over=whole),
                "short",
                "In the period.",
                f"{_PERIOD}&kind={kind}",
            )
            for kind in ("euphemism", "dysphemism")
        ),
        chart(
            "Sarcasm",
            {"estimated": _estimate(), "flagged": _share("sarcasm_flagged")},
            "percentunit",
            corrected,
            _POINT + "&show=sarcasm",
        ),
        chart(
            "Estimated sarcasm by community",
            {"{{source}} {{community}}": _estimate("source, community")},
            "percentunit",
            "Communities that --watch does not name are counted as other.",
            _POINT + "&show=sarcasm&source=${__field.labels.source}"
            "&community=${__field.labels.community:percentencode}",
        ),
    ]
    for kind, colour in (("euphemism", "#08817a"), ("dysphemism", "#cb4620")):
        per_thousand = f"1000 * {_tags(kind, 'topic')} / on () group_left () ({_scored()} > 0)"
        panels += [
            chart(
                f"{kind.capitalize()}s in 1,000 posts",
                {"{{topic}}": per_thousand},
                "short",
                "Click a spike for the posts behind it.",
                f"{_POINT}{_TOPIC}&kind={kind}",
            ).height(10),
            ranking(
                f"Topics with the most {kind}s",
                {"{{topic}}": f"sort_desc(topk(10, {_tags(kind, 'topic', whole)}))"},
                colour,
                "In the period.",
                f"{_PERIOD}{_TOPIC}&kind={kind}",
            ),
        ]
    panels += [
        chart(
            "Polarity dimorphism",
            {"{{source}}": _share("dimorphic_posts", "source")},
            "percentunit",
            "The share of posts with a dimorphism above zero.",
        ),
        chart(
            "Posts scored",
            {
                "{{source}}": "60 * sum by (source) "
                f'(rate(deadpan_posts_total{{{_CHOSEN}, status="scored"}}[$window]))'
            },
            "suffix: a minute",
            "A rate from few posts is noisy.",
            _POINT + "&show=all&source=${__field.labels.source}",
        ),
    ]
    made = board("deadpan-talk", "Deadpan: what people are saying", "now-6h")
    for variable in (choice("source"), choice("community"), window()):
        made.with_variable(variable)
    for panel in panels:
        made.with_panel(panel)
    return made


def tracks() -> Dashboard:
    """A line for each track. Like `talk`, it also shows backfilled history."""
    point = (
        "/arrived?to=${__value.time}&last=${window}&source=${source:percentencode}"
        "&track=${__field.labels.track:percentencode}"
    )

    def count(metric: str, where: str = "", function: str = "increase") -> str:
        labels = ", ".join(filter(None, ['track=~"$track", source=~"$source"', where]))
        return f"sum by (track) ({function}(deadpan_track_{metric}_total{{{labels}}}[$window]))"

    def share(metric: str, where: str = "") -> str:
        return f"{count(metric, where)} / ({count('posts')} > 0)"

    charts = [
        ("Posts", f"60 * {count('posts', function='rate')}", "suffix: a minute", "show=all"),
        ("Flagged as sarcastic", share("flagged"), "percentunit", "show=sarcasm"),
    ]
    for name in ("negative", "positive"):
        query = share("posts", f'sentiment="{name}"')
        charts.append(
            (f"{name.capitalize()} in meaning", query, "percentunit", f"sentiment={name}")
        )
    for kind in ("euphemism", "dysphemism"):
        query = "1000 * " + share("xphemisms", f'kind="{kind}"')
        charts.append((f"{kind.capitalize()}s in 1,000 posts", query, "short", f"kind={kind}"))
    made = board("deadpan-tracks", "Deadpan: tracks", "now-6h")
    for variable in (choice("track", "track_posts"), choice("source", "track_posts"), window()):
        made.with_variable(variable)
    for title, query, unit, posts in charts:
        about = "Of scored posts, uncorrected. Click a point for the posts behind it."
        made.with_panel(chart(title, {"{{track}}": query}, unit, about, f"{point}&{posts}"))
    return made


def _rate(metric: str, by: str = "") -> str:
    return f"sum by ({by}) (rate(deadpan_{metric}[$__rate_interval]))"


def _latency(quantile: float) -> str:
    return f"histogram_quantile({quantile}, {_rate('verdict_latency_seconds_bucket', 'le')})"


def health() -> Dashboard:
    """For whoever keeps it running."""
    job = '{job="deadpan"}'
    since_cycle = "time() - max(deadpan_discovery_last_success_timestamp_seconds)"
    rows = {
        "Now": [
            figure(
                "Processes failing",
                f"count(up{job}) - (sum(deadpan_healthy{job}) or vector(0))",
                "none",
                "Down, or failing /healthz.",
            ),
            figure("Posts a second", _rate("posts_total"), "short", "Given a verdict."),
            figure("Lag", "max(deadpan_lag_seconds)", "s", "At the slowest stage."),
            figure("Replies waiting", "sum(deadpan_waiting_posts)", "short", "For their parents."),
            figure("Since discovery", since_cycle, "s", "Since a cycle last succeeded."),
            figure(
                "Phrases to review",
                "max(deadpan_discovery_waiting_candidates)",
                "short",
                "In the review queue.",
                "/review",
            ),
        ],
        "Flow": [
            chart(
                "Posts",
                {"{{status}}": _rate("posts_total", "status")},
                "cps",
                "By status. Failed means that the model crashed on the post.",
                "/arrived?to=${__value.time}&last=5m&show=all",
            ).span(8),
            chart(
                "Records without a verdict",
                {
                    "rejects": _rate("rejects_total"),
                    "in no track": _rate("untracked_posts_total"),
                    "repeats": _rate("repeats_total"),
                    "notices: {{kind}}": _rate("notices_total", "kind"),
                },
                "cps",
                "Rejects are kept, with their reasons.",
            ).span(8),
            chart(
                "Gaps in the input",
                {"{{kind}}": "sum by (kind) (deadpan_gaps_total)"},
                "none",
                "Times that posts were lost, or may have been, since each process started.",
            ).span(8),
            chart(
                "Lag",
                {"{{stage}}": "max by (stage) (deadpan_lag_seconds)"},
                "s",
                "How long the input in hand has been queued.",
            ).span(8),
            chart(
                "Kafka backlog",
                {"{{stage}}": "sum by (stage) (deadpan_lag_messages)"},
                "short",
                "In messages. Empty without a broker.",
            ).span(8),
            chart(
                "Arrival to verdict",
                {"median": _latency(0.5), "p99": _latency(0.99)},
                "s",
                "Not counting any wait for a parent.",
            ).span(8),
        ],
        "Quality": [
            chart(
                "Missing context",
                {
                    "{{source}}": f"{_rate('context_incomplete_total', 'source')} / "
                    f"({_rate('sarcasm_score_count', 'source')} > 0)"
                },
                "percentunit",
                "The share of scored posts that lacked a prior turn.",
            ),
            distribution(
                "Sarcasm scores", _rate("sarcasm_score_bucket", "le"), "Watch for a lasting shift."
            ),
            chart(
                "Workers by version",
                {
                    "lexicon {{version}}": "count by (version) (deadpan_lexicon_info)",
                    "model {{model}}": "count by (model) (deadpan_sarcasm_threshold)",
                },
                "none",
                "Within seconds of a change, all should have one lexicon.",
            ),
            chart(
                "Discovery cycles",
                {"{{outcome}}": "sum by (outcome) (increase(deadpan_discovery_cycles_total[1h]))"},
                "suffix: an hour",
                "A failed cycle changes nothing.",
            ),
        ],
        "Resources": [
            chart(
                "Storage",
                {
                    "stored": _rate("stored_verdicts_total"),
                    "pruned": _rate("pruned_verdicts_total"),
                    "turns evicted": _rate("state_evicted_total"),
                    "writes put off": _rate("store_errors_total"),
                },
                "cps",
                "A write is put off while the database is locked or its disk is full.",
            ).span(8),
            chart(
                "CPU",
                {"{{instance}}": f"rate(process_cpu_seconds_total{job}[$__rate_interval])"},
                "percentunit",
                "Of one core.",
            ).span(8),
            chart(
                "Memory",
                {"{{instance}}": f"process_resident_memory_bytes{job}"},
                "bytes",
                "Resident.",
            ).span(8),
        ],
    }
    made = board("deadpan-health", "Deadpan: service health", "now-3h")
    for title, panels in rows.items():
        made.with_row(Row(title))
        for panel in panels:
            made.with_panel(panel)
    return made


def dashboards() -> dict[str, str]:
    """Each file's name and content."""
    files = {}
    for name, builder in (
        ("talk.json", talk()),
        ("tracks.json", tracks()),
        ("health.json", health()),
    ):
        built = builder.build()
        for number, panel in enumerate(built.panels or [], 1):
            panel.id_val = number
        files[name] = JSONEncoder(sort_keys=True, indent=1).encode(built) + "\n"
    return files


if __name__ == "__main__":
    for file_name, content in dashboards().items():
        (FOLDER / file_name).write_text(content, encoding="utf-8")
