// Schemas in another module than the tools. `Page` is not exported, and its module is imported only for a type.

import { z } from "zod";

const Page = z.object({ size: z.number().int().min(1).max(50).default(10) });
export type Page = z.infer<typeof Page>;

export const Slug = z.string().regex(/^[a-z-]+$/);
