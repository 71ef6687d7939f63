/** All that leaves the browser. */
export interface SourcePage {
  /** Where the page ended up, after redirects. */
  url: string;
  status: number;
  title: string;
  text: string;
  /** Those that lead to a site of the profile. */
  links: { text: string; url: string }[];
  /** Hosts that the page was kept from loading anything from. */
  blocked: string[];
}

export interface SourceOperations {
  /** A page's text as the person sees it when logged in, from the `mwk sources` process. */
  "sources.read": { args: { url: string }; result: SourcePage };
}
