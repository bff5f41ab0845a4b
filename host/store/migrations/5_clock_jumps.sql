-- The latest time at which a node found its clock far ahead, and the time that it had expected.
ALTER TABLE clock ADD COLUMN jumped_to_ms BIGINT;
ALTER TABLE clock ADD COLUMN jumped_from_ms BIGINT;
