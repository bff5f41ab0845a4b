"""Invoices, with pydantic's models."""

from datetime import datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Annotated
from uuid import UUID

from fastmcp import FastMCP
from pydantic import BaseModel, Field, validator

mcp = FastMCP(name="Orders")


class Shipping(str, Enum):
    POST = "post"
    COURIER = "courier"


class Item(BaseModel):
    """A product, or a bundle of products."""

    name: str = Field(min_length=1, description="The name in the catalogue")
    quantity: int = Field(default=1, ge=1, le=100)
    price: Decimal = Field(ge=0)
    extras: list["Item"] = Field(default_factory=list)


class Order(BaseModel):
    id: UUID
    placed: datetime
    items: list[Item]
    shipping: Shipping = Shipping.POST
    note: str | None = None

    @validator("note")
    def trim(cls, note):
        return note and note.strip()


class Invoice(BaseModel):
    order: Order
    total: Decimal
    due: datetime


def cost(item: Item) -> Decimal:
    return item.quantity * (item.price + sum(map(cost, item.extras)))


@mcp.tool()
def invoice(
    order: Order,
    discount: Annotated[int, Field(description="In percent", ge=0, le=50)] = 0,
    days: int = Field(30, description="The days to pay in", gt=0),
) -> Invoice:
    total = sum(map(cost, order.items)) * (100 - discount) / 100
    return Invoice(order=order, total=round(total, 2), due=order.placed + timedelta(days=days))


if __name__ == "__main__":
    mcp.run(transport="stdio")
