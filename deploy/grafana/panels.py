"""What Deadpan's dashboards are built from."""

from collections.abc import Mapping
from typing import Any

from grafana_foundation_sdk.builders import bargauge, common, dashboard, heatmap, stat, timeseries
from grafana_foundation_sdk.builders.prometheus import Dataquery
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.heatmap import HeatmapColorMode
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

PROMETHEUS = model.DataSourceRef(type_val="prometheus", uid="${datasource}")

#: Each query under its legend.
Queries = Mapping[str, str]


def board(uid: str, title: str, since: str) -> dashboard.Dashboard:
    """A dashboard with links to the others and to the page."""
    link = model.DashboardLinkType
    return (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["deadpan"])
        .time(since, "now")
        .refresh("30s")
        .timezone("utc")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .link(dashboard.DashboardLink("Deadpan").type(link.DASHBOARDS).tags(["deadpan"]))
        .link(
            dashboard.DashboardLink("Posts in this period")
            .type(link.LINK)
            .url("${page:raw}/arrived?from=${__from}&to=${__to}")
            .target_blank(True)
        )
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data").type("prometheus"))
        .with_variable(
            dashboard.TextBoxVariable("page")
            .label("Deadpan's page")
            .default_value("http://localhost:8400")
            .current(_option("http://localhost:8400"))
        )
    )


def choice(label: str, metric: str = "posts") -> dashboard.QueryVariable:
    """A variable that chooses among a label's values, all of them at first."""
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(PROMETHEUS)
        .query(f"label_values(deadpan_{metric}_total, {label})")
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .include_all(True)
        .all_value(".*")
        .current(_option("All", "$__all"))
    )


def window() -> dashboard.IntervalVariable:
    """The span that each point of a rate covers."""
    return (
        dashboard.IntervalVariable("window")
        .label("Smoothing")
        .values("1m,5m,15m,1h,6h,1d,7d")
        .auto(True)
        .step_count(30)
        .min_interval("1m")
        .current(_option("auto", "$__auto_interval_window"))
    )


def figure(title: str, query: str, unit: str, about: str, link: str | None = None) -> stat.Panel:
    """One number, as of the end of the dashboard's period."""
    panel = stat.Panel().graph_mode(options.BigValueGraphMode.NONE).reduce_options(_last())
    panel.color_mode(options.BigValueColorMode.NONE).span(4).height(4)
    _fill(panel, title, {title: query}, unit, about, link, instant=True)
    return panel


def chart(
    title: str, queries: Queries, unit: str, about: str, link: str | None = None
) -> timeseries.Panel:
    """Lines over time."""
    legend = (
        common.VizLegendOptions()
        .show_legend(True)
        .display_mode(options.LegendDisplayMode.LIST)
        .placement(options.LegendPlacement.BOTTOM)
    )
    panel = timeseries.Panel().legend(legend).min(0).line_width(2).fill_opacity(8)
    panel.color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
    panel.show_points(options.VisibilityMode.NEVER).span(12).height(8)
    _fill(panel, title, queries, unit, about, link, instant=False)
    return panel


def ranking(title: str, queries: Queries, colour: str, about: str, link: str) -> bargauge.Panel:
    """Bars for the whole of the dashboard's period."""
    panel = bargauge.Panel().orientation(options.VizOrientation.HORIZONTAL).reduce_options(_last())
    panel.color_scheme(
        dashboard.FieldColor().mode(model.FieldColorModeId.FIXED).fixed_color(colour)
    )
    panel.display_mode(options.BarGaugeDisplayMode.BASIC).min(0).decimals(0).span(12).height(10)
    _fill(panel, title, queries, "short", about, link, instant=True)
    return panel


def distribution(title: str, query: str, about: str) -> heatmap.Panel:
    """A histogram's buckets over time."""
    target = Dataquery().expr(query).format(PromQueryFormat.HEATMAP).legend_format("{{le}}")
    panel = heatmap.Panel().title(title).description(about).datasource(PROMETHEUS)
    colours = heatmap.HeatmapColorOptions().mode(HeatmapColorMode.SCHEME).scheme("Purples")
    panel.color(colours.fill("purple").exponent(0.5).steps(32))
    return panel.with_target(target.ref_id("A")).max_data_points(100).span(12).height(8)


def _fill(
    panel: Any, title: str, queries: Queries, unit: str, about: str, link: str | None, instant: bool
) -> None:
    panel.title(title).description(about).unit(unit).datasource(PROMETHEUS)
    for place, (legend, query) in enumerate(queries.items()):
        target = Dataquery().expr(query).legend_format(legend).ref_id(chr(ord("A") + place))
        panel.with_target(target.instant() if instant else target.range())
    if link:
        to_page = dashboard.DashboardLink("Open on Deadpan's page").url("${page:raw}" + link)
        panel.data_links([to_page.type(model.DashboardLinkType.LINK).target_blank(True)])


def _last() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _option(text: str, value: str | None = None) -> model.VariableOption:
    return model.VariableOption(selected=True, text=text, value=value or text)
