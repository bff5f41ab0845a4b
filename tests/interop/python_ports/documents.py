"""Outlines of Markdown documents, with requests, markdown, BeautifulSoup and Jinja2."""

import markdown
import requests
from bs4 import BeautifulSoup
from fastmcp import FastMCP
from jinja2 import Environment

mcp = FastMCP("Documents")

OUTLINE = """{% for level, title in headings %}{{ "  " * (level - 1) }}- {{ title | title }}
{% endfor %}{{ cells | length }} cells: {{ cells | join(", ") }}"""


@mcp.tool(name="outline", description="Outline the Markdown document at a URL.", tags={"text"})
def outline_document(url: str, depth: int = 2) -> str:
    response = requests.get(url, timeout=30)
    response.raise_for_status()
    soup = BeautifulSoup(markdown.markdown(response.text, extensions=["tables", "toc"]), "html.parser")
    headings = [(int(it.name[1]), it.get_text()) for it in soup.select("h1, h2, h3")]
    return (
        Environment(autoescape=True)
        .from_string(OUTLINE)
        .render(headings=[it for it in headings if it[0] <= depth], cells=[it.text for it in soup("td")])
    )


if __name__ == "__main__":
    mcp.run()
