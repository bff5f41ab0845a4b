-- These let a filtered read pass over a row without parsing it. They are NULL in older rows, which are always parsed.
-- The time of the row's earliest entry.
ALTER TABLE audit ADD COLUMN first_ms BIGINT;
-- How many of its entries are failed calls.
ALTER TABLE audit ADD COLUMN failures BIGINT;
