-- The latest time at which a node found its clock far ahead, and the time that it had expected.
ALTER TABLE clock ADD COLUMN jumped_to_ms BIGINT;
ALTER TABLE clock ADD COLUMN jumped_from_ms BIGINT;
-- What the clock said when it was last read for expiry. An entry's time would not do, since a wrong clock writes those.
ALTER TABLE clock ADD COLUMN read_ms BIGINT;
UPDATE clock SET read_ms = (SELECT MAX(time_ms) FROM audit);
