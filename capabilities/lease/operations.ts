import * as z from "zod/mini";
import type { LeaseOperations } from "../contract.ts";
import type { Lease } from "../host.ts";
import { type Family, plain } from "../operation.ts";

export default {
  "lease.open": plain<"lease.open">("lease", z.object({}), (_, call) => ({ token: call.lease().token })),
  "lease.close": plain<"lease.close">("lease", z.object({}), (_, call) => (call as Lease).end()),
} satisfies Family<LeaseOperations>;
