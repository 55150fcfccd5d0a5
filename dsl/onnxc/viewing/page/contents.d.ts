// The data of a page, which contents.py writes. A number that stands for a thing is its index in
// the model's list of those, and -1 is none. A field that is empty is left out.

export interface Data {
  /** One model, or an older and a newer one. */
  models: Contents[];
  /** With two models, the summary that `onnxc diff` prints. */
  changes: string[] | null;
  /** Regular expressions for the source's colours, in the order in which they are tried. */
  tokens: Record<string, string>;
}

export interface Contents {
  file: string;
  summary: {
    name: string;
    producer: string;
    opsets: Record<string, number>;
    ir_version: number | null;
    bytes: number;
  };
  /** The first is the whole model. Each comes after its parent. */
  items: Item[];
  values: Value[];
  /** An operator's name, and then each attribute's name and text. */
  operators: [string, ...[string, string][]][];
  manuals: Record<string, Manual>;
  /** Types, formulas and module paths. */
  texts: string[];
  /** The numbers for the open sizes, by which `macs` is worked out. */
  assumedSizes: Record<string, number>;
  /** How many nodes' MACs are unknown. */
  uncounted: number;
  source: {
    /** Offset, line and text of what is left between weights. Offsets count code points. */
    pieces: [number, number, string][];
    /** Start, end and outer nest: one use of an expression, within a call or another one. */
    nests: [number, number, number][];
  };
  problems: Problem[];
  changes: Change[];
}

/** A node, which has an `operator`, or a group, which has a `kind`. A call or a flow has both. */
export interface Item {
  parent: number;
  kind?: "model" | "module" | "call" | "turn" | "part" | "sizes" | "repeat" | "flow" | "subgraph";
  title?: string;
  name?: string;
  path?: string;
  level?: Level;
  operator?: number;
  label?: string;
  module?: number;
  inputs?: number[];
  outputs?: number[];
  nest?: number;
  /** The source has no words for it, and `nest` is where its result is used. */
  isUnspelt?: boolean;
  /** It has no box, but is written in those that read it. */
  isConstant?: boolean;
  nodes?: number;
  parameters?: number;
  macs?: number;
  formula?: number;
}

export interface Level {
  /** Of a template in the page, whose boxes and arrows carry their indices in these lists. */
  drawing: number;
  /** An item, or the values of a port. */
  boxes: (number | number[])[];
  /** The box that it starts at, the one that it ends at, and its values. */
  arrows: [number, number, ...number[]][];
}

export interface Value {
  name: string;
  type: number;
  role?: "input" | "weight" | "constant" | "undefined";
  elements?: string;
  statistics?: { min?: string; max?: string; bins?: number[]; nonFinite: number };
  /** It is within a subgraph or a function, where no flag can cut. */
  isInner?: boolean;
}

export interface Manual {
  heading: string;
  origin: string;
  doc: string;
  sections: Record<string, [string, string][]>;
  inputs: string[];
  outputs: string[];
}

export interface Problem {
  severity: "error" | "warning";
  code: string;
  message: string;
  help?: string;
  span?: [number, number];
  items?: number[];
}

export interface Change {
  /** The same in both models. */
  number: number;
  kind: "added" | "removed" | "changed" | "rewired";
  details: string[];
  items?: number[];
  weight?: string;
}

/** What is shown. At most one of `item` and `values` is the selection. */
export interface Place {
  side: number;
  level: number;
  item?: number;
  values?: number[];
}

/** What VS Code gives a webview. */
export interface Host {
  postMessage(message: unknown): void;
  getState(): { trail: string[] } | undefined;
  setState(state: { trail: string[] }): void;
}

declare global {
  const acquireVsCodeApi: (() => Host) | undefined;
}
