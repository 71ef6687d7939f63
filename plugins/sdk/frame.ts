/** A saved tool result without the tags that mark it as data for the model, to show to a person. */
export const unframed = (text: string): string => text.replace(/^<(untrusted-[0-9a-f]{16})>\n(.*?)\n<\/\1>/s, "$2");
