// Which of the files under an opened folder its caller may be shown.
import type { Call } from "../host.ts";
import { workspaceOf } from "../workspace.ts";
import { locate, MAX_FILE_BYTES, type Pin } from "./pin.ts";
import { placeOf } from "./place.ts";
import { type Place, readRules, scopeTest } from "./rules.ts";
import { View } from "./view.ts";

/** A file passes if reading it would raise no objection but those that were settled for the folder. */
export function sieveOf(call: Call, folder?: Place) {
  const { host } = call;
  const policy = call.session.policy();
  const settled = folder ? readRules(folder, policy).map(({ rule }) => rule) : [];
  const scopes = call.scopes("files.read")?.map((scope) => scopeTest(scope, host.project));
  const passes = (place: Place) =>
    !!scopes?.every((covers) => covers(place.path)) &&
    readRules(place, policy).every(({ decision, rule }) => decision === "ask" && settled.includes(rule));

  /** Opens a listed file and judges what was opened. Undefined if it does not pass, is gone or is now a link. */
  function use<T>(path: string, work: (file: Pin) => T): T | undefined {
    let pin: Pin | undefined;
    try {
      const location = locate(path);
      pin = location.pin;
      const place = placeOf(host, path, location);
      return place.path === path && place.type === "file" && passes(place) ? work(pin) : undefined;
    } catch {
      return undefined;
    } finally {
      pin?.close();
    }
  }

  return {
    use,
    /** By the name alone, for a file that is gone. */
    admits(path: string) {
      const kind = workspaceOf(host).kindOf(path);
      return !kind && passes({ path, type: "missing", kinds: [] });
    },
    /** The redacted bytes. */
    read: (path: string, maxBytes = MAX_FILE_BYTES) =>
      use(path, (file) => (file.stats.size > maxBytes ? "too large" : new View(file.read(), host.redactor).bytes)),
  };
}
