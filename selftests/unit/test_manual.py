import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {"", *(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)}


def test_every_link_leads_somewhere():
    lost = [
        (page.name, name, anchor)
        for page in PAGES
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text())
        for goal in [page.parent / name if name else page]
        if not goal.exists() or (anchor and anchor not in anchors(goal))
    ]
    assert lost == []
