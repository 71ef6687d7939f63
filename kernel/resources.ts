import type { Resources } from "../capabilities/host.ts";

export class ResourceSet<Owner> implements Resources<Owner> {
  private readonly made = new Map<unknown, { dispose?(): unknown }>();

  constructor(private readonly owner: Owner) {}

  use<T extends object>(create: (owner: Owner) => T & { dispose?(): unknown }): T {
    if (!this.made.has(create)) this.made.set(create, create(this.owner));
    return this.made.get(create) as T;
  }

  /** Newest first, and all of them even if one fails. */
  async dispose(onError: (error: unknown) => void): Promise<void> {
    for (const resource of [...this.made.values()].reverse()) {
      try {
        await resource.dispose?.();
      } catch (error) {
        onError(error);
      }
    }
  }
}
