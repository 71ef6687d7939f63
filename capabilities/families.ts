import type { Call } from "./host.ts";
import type { Operation } from "./operation.ts";

export interface FamilyModule {
  default: Record<string, Operation>;
  /** Prepares for the first call while the model thinks. */
  warm?(call: Call): unknown;
}

/** The build includes every `operations.ts`, and each is run on first use. Undefined if there is no such family. */
export async function loadFamily(family: string): Promise<FamilyModule | undefined> {
  if (!/^[a-z]+$/.test(family)) return undefined;
  try {
    return await import(`./${family}/operations.ts`);
  } catch (error) {
    if ((error as Error).message.startsWith("Module not found in bundle")) return undefined;
    throw error;
  }
}
