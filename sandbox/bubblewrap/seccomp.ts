// The system calls that would reach around the mounts and the network namespace.
import { constants } from "node:os";

const ARCHITECTURES: Partial<Record<string, Calls>> = {
  x64: { audit: 0xc000003e, clone: 56, unshare: 272, socket: 41, keyrings: [248, 249, 250] },
  arm64: { audit: 0xc00000b7, clone: 220, unshare: 97, socket: 198, keyrings: [217, 218, 219] },
  riscv64: { audit: 0xc00000f3, clone: 220, unshare: 97, socket: 198, keyrings: [217, 218, 219] },
};
interface Calls {
  audit: number;
  clone: number;
  unshare: number;
  socket: number;
  keyrings: number[];
}
const CLONE3 = 435;
const IO_URING_SETUP = 425;
const X32_CALLS = 0x40000000;
const CLONE_NEWUSER = 0x10000000;
const AF_VSOCK = 40;

type Instruction = [code: number, ifTrue: number, ifFalse: number, value: number];
const [EQUALS, AT_LEAST, HAS_BITS] = [0x15, 0x35, 0x45];
const [CALL, ARCHITECTURE, FIRST_ARGUMENT] = [0, 4, 16];
const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const allow: Instruction = [0x06, 0, 0, 0x7fff0000];
const refuse = (errno: number): Instruction => [0x06, 0, 0, 0x50000 | errno];
const when = (test: number, value: number, ...body: Instruction[]): Instruction[] => [
  [test, 0, body.length, value],
  ...body,
];

/** A classic BPF program, or undefined on a processor whose call numbers are not listed. */
export function seccompFilter(): Buffer | undefined {
  const calls = ARCHITECTURES[process.arch];
  if (!calls) return undefined;
  const absent = refuse(constants.errno.ENOSYS);
  const refuseIf = (call: number, test: number, value: number) =>
    when(EQUALS, call, load(FIRST_ARGUMENT), ...when(test, value, refuse(constants.errno.EPERM)), allow);
  const program = [
    // Another calling convention numbers its calls differently.
    load(ARCHITECTURE),
    [EQUALS, 1, 0, calls.audit] satisfies Instruction,
    absent,
    load(CALL),
    ...when(AT_LEAST, X32_CALLS, absent),
    // From a mount namespace of its own, a process could rename or delete a file that is masked in this one.
    ...refuseIf(calls.clone, HAS_BITS, CLONE_NEWUSER),
    ...refuseIf(calls.unshare, HAS_BITS, CLONE_NEWUSER),
    // A virtual machine's sockets and the person's keyrings belong to no namespace.
    ...refuseIf(calls.socket, EQUALS, AF_VSOCK),
    ...calls.keyrings.flatMap((call) => when(EQUALS, call, absent)),
    // A filter cannot see the arguments of these two. Libraries fall back to the older calls.
    ...[CLONE3, IO_URING_SETUP].flatMap((call) => when(EQUALS, call, absent)),
    allow,
  ];
  const bytes = Buffer.alloc(program.length * 8);
  program.forEach(([code, ifTrue, ifFalse, value], index) => {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([ifTrue, ifFalse], index * 8 + 2);
    bytes.writeUInt32LE(value, index * 8 + 4);
  });
  return bytes;
}
