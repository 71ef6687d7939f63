// Folder watches that either report every change or say that they cannot.
import { type FSWatcher, readFileSync, statfsSync, watch } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";

/** NFS, SMB, CIFS, 9p, FUSE, VirtualBox, Ceph and AFS: other machines change these without an event. */
const SHARED_FILE_SYSTEMS = [
  0x6969, 0x517b, 0xfe534d42, 0xff534d42, 0x1021997, 0x65735546, 0x786f4256, 0xc36400, 0x5346414f,
];

const CLOSE_AFTER_MS = 100;
const FEW_WATCHES = 500;

/** Only inotify has queued an event by the time that the write returns. */
export function isWatchable(root: string): boolean {
  try {
    return process.platform === "linux" && !SHARED_FILE_SYSTEMS.includes(statfsSync(root).type);
  } catch {
    return false;
  }
}

function inotifyLimit(name: string, fallback: number): number {
  try {
    return Number(readFileSync(`/proc/sys/fs/inotify/${name}`, "utf8"));
  } catch {
    return fallback;
  }
}

export interface WatchEvents {
  changed(folder: string, name: string): void;
  /** Events may have been dropped. */
  overflowed(): void;
}

export class Watcher {
  readonly #watches = new Map<string, FSWatcher>();
  readonly #queueSize = inotifyLimit("max_queued_events", 16_384);
  /** Events in this turn of the loop. */
  #burst = 0;
  /** Each closed watch leaves an entry in the queue that is never reported. */
  #closed = 0;

  constructor(
    private readonly events: WatchEvents,
    /** The person's editor and dev server need watches too. */
    private readonly capacity = inotifyLimit("max_user_watches", 8192) / 2,
  ) {}

  /** False if the folder cannot be watched. */
  add(folder: string): boolean {
    if (this.#watches.size >= this.capacity) return false;
    try {
      const watcher = watch(folder, { persistent: false }, (_, name) => {
        this.#count();
        this.events.changed(folder, name ?? "");
      });
      this.#watches.set(folder, watcher.on("error", this.events.overflowed));
      return true;
    } catch {
      return false;
    }
  }

  remove(folder: string): void {
    const watcher = this.#watches.get(folder);
    if (!watcher) return;
    this.#watches.delete(folder);
    watcher.close();
    this.#closed++;
  }

  /** Node drops the kernel's overflow event, but a full queue is read in one go: a burst near its size stands for it. */
  #count(): void {
    if (this.#burst++ === 0) setImmediate(() => this.#endBurst());
  }

  #endBurst(): void {
    const overflowed = this.#burst + this.#closed >= this.#queueSize * 0.75;
    this.#burst = this.#closed = 0;
    if (overflowed) this.events.overflowed();
  }

  /** Resolves once every change made before the call has been reported: the loop polls between two turns. */
  async drain(): Promise<void> {
    await nextTurn();
    await nextTurn();
    this.#endBurst();
  }

  close(): void {
    const closeAll = () => {
      for (const watcher of this.#watches.values()) watcher.close();
      this.#watches.clear();
    };
    // Linux makes an exit wait while it frees watches, so a few go now. Thousands go quicker with the process.
    if (this.#watches.size <= FEW_WATCHES) closeAll();
    else setTimeout(closeAll, CLOSE_AFTER_MS).unref();
  }
}
