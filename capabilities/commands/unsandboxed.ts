import { MwkError } from "../../sandbox/errors.ts";
import { UNATTENDED } from "../../sandbox/shell/environment.ts";
import { HostProcesses } from "../../sandbox/shell/unsandboxed.ts";
import type { Session } from "../host.ts";
import { sandboxOf } from "../sandbox.ts";

const SECRET_NAME = /TOKEN|SECRET|PASSW|CREDENTIAL|(?:API|ACCESS|PRIVATE)_?KEY/i;

/** The person's own environment, which has never held the providers' keys. Its other tokens are redacted from output. */
export function hostEnvironment({ host, id }: Session): Record<string, string | undefined> {
  for (const [name, value] of Object.entries(host.env))
    if (value && SECRET_NAME.test(name)) host.redactor.learn(value, name);
  return { ...host.env, ...UNATTENDED, MWK_SESSION: id };
}

function create({ host }: Session): HostProcesses {
  const bash = sandboxOf(host).program("bash");
  if (!bash)
    throw new MwkError("failed", "Commands need `bash`, which is not on PATH. Install it (on Windows, with Git).");
  return new HostProcesses(bash);
}

export const hostProcessesOf = (session: Session): HostProcesses => session.resources.use(create);
