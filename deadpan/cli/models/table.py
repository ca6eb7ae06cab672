"""An evaluation's figures, as text."""

from deadpan.models.evaluation.figures import Figure, Findings


def table(found: Findings) -> str:
    sections: dict[str, dict[str, dict[str, Figure]]] = {}
    for figure in found.figures:
        measures = sections.setdefault(figure.section, {})
        measures.setdefault(figure.measure, {})[figure.system] = figure
    lines = []
    for section, measures in sections.items():
        systems = list(dict.fromkeys(system for row in measures.values() for system in row))
        rows = [[section, "posts", *systems]]
        for measure, row in measures.items():
            posts = f"{max(figure.posts for figure in row.values()):,}"
            rows.append([f"  {measure}", posts, *(_cell(row.get(system)) for system in systems)])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        lines.append("")
        for name, *cells in rows:
            lines.append("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip())
    return "\n".join([*lines, *([""] if found.notes else []), *found.notes])


def _cell(figure: Figure | None) -> str:
    return f"{figure.value:.1f} [{figure.low:.1f}, {figure.high:.1f}]" if figure else ""
