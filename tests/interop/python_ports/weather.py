"""Forecasts from a web API, with httpx and asyncio."""

import asyncio
import os
from datetime import date
from typing import Any, Literal

import httpx
from fastmcp import Context, FastMCP

mcp = FastMCP("Weather", instructions="Ask for a city by its English name.")

API = os.getenv("WEATHER_API", "")


async def get_json(client: httpx.AsyncClient, path: str, **query: str) -> dict[str, Any] | None:
    try:
        response = await client.get(API + path, params=query, timeout=30.0)
        response.raise_for_status()
        return response.json()
    except httpx.HTTPStatusError:
        return None


@mcp.tool(annotations={"readOnlyHint": True})
async def forecast(cities: list[str], day: date, ctx: Context, unit: Literal["C", "F"] = "C") -> dict:
    """Get the temperature of several cities on one day.

    Args:
        cities: The names of the cities
        day: The day of the forecast
    """
    await ctx.info(f"Asking about {len(cities)} cities")
    async with httpx.AsyncClient(headers={"User-Agent": "weather/1.0"}) as client:
        answers = await asyncio.gather(*(get_json(client, "/weather", city=city) for city in cities))
    await ctx.report_progress(progress=len(cities), total=len(cities))
    known = {city: answer["celsius"] for city, answer in zip(cities, answers) if answer}
    return {
        "day": day,
        "weekday": day.strftime("%A"),
        "degrees": {city: it if unit == "C" else it * 9 / 5 + 32 for city, it in known.items()},
        "unknown": set(cities) - set(known),
    }


@mcp.resource("weather://{city}/now")
async def current(city: str) -> str:
    async with httpx.AsyncClient() as client:
        answer = await get_json(client, "/weather", city=city)
    return f"{city}: {answer['celsius']} °C"


if __name__ == "__main__":
    mcp.run()
