// Reads from the text of templates which keys they may use. Templates can compute anything, so every doubt counts as a use.

/** What some templates do with keys. A key is known by its name and its parent's, so that variables need not be followed. */
export interface ValueUses {
  /** `parent.key` for each pair in a chain such as `.Values.image.tag`. The parent of a top-level key is `Values`. */
  pairs: Set<string>;
  /** The keys that are read from something unknown, as in `$item.key` or `index $map "key"`. */
  anywhere: Set<string>;
  /** The keys whose whole value is used, as in `toYaml .Values.resources`. Any key inside it may matter. */
  whole: Set<string>;
  /** By the key of each list that a template ranges over, the keys that it reads meanwhile, as often as it does. */
  inRanges: Map<string, string[]>;
}

export const TOP_LEVEL = 'Values';

/** The start of a comment, or of an action. */
const OPENING = /\{\{(-?\s*\/\*)?/g;
const STRING_OR_CLOSING = /"(?:\\.|[^"\\\n])*"|`[^`]*`|\}\}/g;
const STRING = /"((?:\\.|[^"\\\n])*)"|`([^`]*)`/g;
const CHAIN = /(?:\.\w+)+/g;
const WORD = /[\w-]+/g;
/** These only test a value, or hand the values on under their own name. */
const BEFORE_TEST = /(?:"Values"|\b(?:hasKey|not|empty)|^-?\s*(?:else )?if(?: and| or)?)\s+\(?[$\w]*$/;
const BEFORE_LOOKUP = /\b(?:index|get)\s+[$\w]*$/;
const BEFORE_ASSIGNMENT = /^-?\s*(\$\w+)\s*:?=\s*[$\w]*$/;
const READS_EVERY_KEY =
  /(?<![\w$.])(?:range|to[A-Z]\w+|must\w+|merge\w*|keys|values|deepCopy|omit|include|template|tpl)\b/;
/** A chain that goes on after a bracket, as in `(.Values.a).b`, or in strings, as in `index .Values.a "b" "c"`. */
const AFTER_BRACKET = /^\)\.(\w+)/;
const AFTER_STRINGS = /^(?:\s+"[^"\n]*")+/;
const CONTEXT_LENGTH = 80;
const BLOCK_KEYWORD = /^-?\s*(if|range|with|define|block|end)\b/;
/** Not an item's, as in `$.Values.a` or `$root.Release.Name`. */
const BUILT_IN_CHAIN = /^\.[A-Z]/;

export function valueUsesIn(templates: string[]): ValueUses {
  const uses: ValueUses = { pairs: new Set(), anywhere: new Set(), whole: new Set(), inRanges: new Map() };
  for (const template of templates) {
    const actions = [...actionsIn(template)];
    addRanges(actions, uses);
    for (const action of actions) {
      addStrings(action, uses);
      addChains(action, actions, uses);
    }
  }
  return uses;
}

/** A coarser reading that takes linear time, for the templates in a tenant's values. */
export function possibleUsesIn(templates: string[]): ValueUses {
  const text = templates.join(' ');
  const lastKeys = text.match(/(?<=\.)\w+(?![\w.])/g);
  return { pairs: new Set(), anywhere: new Set(text.match(WORD)), whole: new Set(lastKeys), inRanges: new Map() };
}

/** An action ends at the first `}}` outside a string. One pattern for that would backtrack on a file that is no template. */
function* actionsIn(template: string): Generator<string> {
  const [opening, token] = [new RegExp(OPENING), new RegExp(STRING_OR_CLOSING)];
  for (let start = opening.exec(template); start; start = opening.exec(template)) {
    token.lastIndex = start[1] ? template.indexOf('*/', opening.lastIndex) : opening.lastIndex;
    if (token.lastIndex < 0) return;
    let end = token.exec(template);
    while (end && end[0] !== '}}') end = token.exec(template);
    if (!end) return;
    if (!start[1]) yield template.slice(opening.lastIndex, end.index);
    opening.lastIndex = token.lastIndex;
  }
}

/** A string may name a key or a path, for `index` or for a helper that splits it. */
function addStrings(action: string, uses: ValueUses): void {
  for (const [, quoted, raw] of action.matchAll(STRING)) {
    const text = quoted ?? raw ?? '';
    if (/\s/.test(text)) continue;
    addPairs(text.split('.'), uses);
    for (const word of [text, ...(text.match(WORD) ?? [])]) uses.anywhere.add(word);
    if (/\b(?:index|get|dig|pluck|pick|list|tuple)\b/.test(action)) uses.whole.add(text.split('.').at(-1) ?? '');
  }
}

function addChains(action: string, actions: string[], uses: ValueUses): void {
  for (const { 0: chain, index } of action.matchAll(CHAIN)) {
    const keys = chain.slice(1).split('.');
    uses.anywhere.add(keys[0] ?? '');
    const [before, after] = [
      action.slice(Math.max(0, index - CONTEXT_LENGTH), index),
      action.slice(index + chain.length),
    ];
    const last = keys.at(-1) ?? '';
    const further = AFTER_BRACKET.exec(after)?.[1] ?? AFTER_STRINGS.exec(after)?.[0].match(WORD) ?? [];
    addPairs(keys.concat(further), uses);
    if (BEFORE_TEST.test(before) || (BEFORE_LOOKUP.test(before) && /^\s+"/.test(after)) || AFTER_BRACKET.test(after))
      continue;
    const variable = last === TOP_LEVEL && /^\s*-?$/.test(after) ? BEFORE_ASSIGNMENT.exec(before)?.[1] : undefined;
    if (!variable || actions.some((other) => readsEveryKeyOf(variable, other))) uses.whole.add(last);
    else for (const key of actions.flatMap((other) => keysReadFrom(variable, other))) addPairs([last, key], uses);
  }
}

function addRanges(actions: string[], { inRanges }: ValueUses): void {
  /** The open blocks, each with the key that its dot or its items come from. */
  const blocks: { key?: string; read?: string[] }[] = [];
  for (const action of actions) {
    const chains = action.match(CHAIN) ?? [];
    const texts = [...chains.filter((chain) => !BUILT_IN_CHAIN.test(chain)), ...(action.match(STRING) ?? [])];
    for (const key of texts.join().match(WORD) ?? []) for (const { read } of blocks) read?.push(key);
    const keyword = BLOCK_KEYWORD.exec(action)?.[1];
    const outer = blocks.at(-1)?.key;
    const key = chains.at(-1)?.split('.').at(-1) ?? (/\s\.(\s|$)/.test(action) ? outer : undefined);
    if (keyword === 'range' && key) inRanges.set(key, inRanges.get(key) ?? []);
    if (keyword === 'end') blocks.pop();
    else if (keyword === 'range') blocks.push({ read: inRanges.get(key ?? '') });
    else if (keyword) blocks.push({ key: keyword === 'with' ? key : outer });
  }
}

function addPairs(keys: string[], uses: ValueUses): void {
  for (let at = 1; at < keys.length; at++) uses.pairs.add(`${keys[at - 1]}.${keys[at]}`);
}

function keysReadFrom(variable: string, action: string): string[] {
  return action.match(new RegExp(`(?<=\\${variable}\\.)\\w+`, 'g')) ?? [];
}

function readsEveryKeyOf(variable: string, action: string): boolean {
  return READS_EVERY_KEY.test(action) && new RegExp(`\\${variable}(?![\\w.])`).test(action);
}
