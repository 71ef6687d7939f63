// Tells the model what the sandbox is likely to have blocked, so that it asks instead of working around it.
import { basename } from "node:path";
import { STAND_IN_VALUE } from "../../sandbox/secrets/stand-in.ts";
import type { Project } from "../host.ts";
import type { Access } from "./enclosure.ts";
import type { Covers } from "./masks.ts";

export interface Outcome {
  command: string;
  output: string;
  failed: boolean;
  access: Access;
  covers?: Covers;
  project: Project;
}

const ASK_HOST = 'If it is needed, repeat the command with beyond: "host", which asks the person.';
const HOST_TOOL =
  /(?:^|[\s;&|(])(?:sudo|docker|podman|gh|glab|systemctl|kubectl|ssh|scp|apt(?:-get)?|dnf|aws|gcloud)\s/;

const SIGNS: { applies(outcome: Outcome): boolean; note: string }[] = [
  {
    applies: ({ output, access }) => access !== "read" && /Read-only file system|EROFS/i.test(output),
    note: `Commands can write only in the project, /tmp and their own home folder. Secret files, forbidden paths and files that the host runs (hooks, editor tasks, agent settings) are read-only: the write and edit tools ask about the last kind. ${ASK_HOST}`,
  },
  {
    applies: ({ output, access }) => access === "read" && /Read-only file system|EROFS/i.test(output),
    note: "This shell can write only in /tmp. Put the change in your plan.",
  },
  {
    applies: ({ output }) => /Device or resource busy|EBUSY/i.test(output),
    note: `A secret, forbidden or host-run path, and any folder above one, cannot be moved or removed in the sandbox. ${ASK_HOST}`,
  },
  {
    applies: ({ output, covers }) =>
      /Permission denied|EACCES/i.test(output) &&
      (covers?.masked.some(({ path, standIn }) => !standIn && output.includes(basename(path))) ?? false),
    note: "That path is hidden from the sandbox: the person forbade it, or it leads to a program outside. Do without it, or tell them.",
  },
  {
    applies: ({ output, failed, access, covers }) =>
      access === "write" &&
      (output.includes(STAND_IN_VALUE) ||
        (failed &&
          /\.env|secret|password|token|credential|auth|api.?key|\bpem\b/i.test(output) &&
          (covers?.masked.some(({ standIn }) => standIn) ?? false))),
    note: 'Secret files such as .env are stand-ins here: the same keys with dummy values. If the command needs the real values, repeat it with beyond: "secrets", which asks the person.',
  },
  {
    applies: ({ command, output, failed, access, project }) =>
      failed &&
      access !== "read" &&
      (HOST_TOOL.test(command) ||
        (/No such file|ENOENT/.test(output) &&
          (output.includes(`${project.userHome}/.`) || /~\/|\$HOME/.test(command)))),
    note: `The sandbox has its own home folder, and none of the person's logins, services or privileges. ${ASK_HOST}`,
  },
  {
    applies: ({ project }) => project.writable.length === 0,
    note: "mwk was started in the home folder or above it, which commands cannot see. Ask the person to start it in a project's folder, or with --add-dir.",
  },
];

export const notesOn = (outcome: Outcome): string[] =>
  SIGNS.filter(({ applies }) => applies(outcome)).map(({ note }) => note);
