import { leavesOf, valueAt } from '../../formats/json.ts';
import { chartsIn, templatesOf, type ChartContents } from '../contents.ts';
import { joinFootprints, type Footprint } from './footprint.ts';
import { BUILT_IN_KINDS, builtInKind } from './kinds.ts';
import { scanRules } from './scan-rules.ts';

/** The words that a field's text may turn into. */
type Expand = (expression: string) => string[];

/** Reads the text of the templates, which shows what any values could switch on. Rendering shows one case only. */
export function scanTemplates(root: ChartContents): Footprint {
  const charts = chartsIn(root);
  const helpers = new Map(charts.flatMap(templatesOf).flatMap(helpersIn));
  return joinFootprints(
    charts.flatMap((chart) =>
      templatesOf(chart)
        .map(withoutComments)
        .flatMap((template) => [
          { looksUp: lookupsIn(template), grants: scanRules(template) },
          ...template
            .split(/^---.*$/m)
            .filter((document) => !TEST_HOOK.test(document))
            .map((document) => scanDocument(document, expander({ chart, helpers, template }))),
        ]),
    ),
  );
}

/** The operator runs no test hooks. */
const TEST_HOOK = /helm\.sh\/hook["']?: *["']?test(-success|-failure)?["']? *$/m;
const KIND = /^[A-Z][A-Za-z0-9]*$/;
const API_VERSION = /^(?:([a-z][a-z0-9.-]*)\/)?v\d+(?:(?:alpha|beta)\d+)?$/;
const WORKLOADS = ['Deployment', 'StatefulSet', 'DaemonSet'];

function scanDocument(document: string, expand: Expand): Footprint {
  const found = objectIndents(document).map((indent) => {
    const fields = (name: string): string[] => fieldsOf(document, indent, name);
    const versions = fields('apiVersion');
    const groups = versions.flatMap(expand).flatMap((word) => {
      const match = API_VERSION.exec(word);
      return match ? [match[1] ?? ''] : [];
    });
    const custom = groups.some(isCustomGroup);
    const places = (versions.length > 0 ? fields('kind') : []).flatMap((text) => {
      // Among the words of an expression, only a built-in group's kinds can be told from other names.
      const kinds = kindsIn(text, expand).filter((kind) => custom || builtInKind(kind) || !text.includes('{{'));
      if (kinds.length === 0) return [{ unplaced: [text] }];
      return kinds.filter((kind) => !kind.endsWith('List')).map((kind) => place(kind, groups));
    });
    return joinFootprints(places);
  });
  const roleRefs = [...document.matchAll(/^ *roleRef:\n((?: +(?:apiGroup|kind|name):.*\n?)+)/gm)];
  const binds = roleRefs.flatMap(([, fields = '']) => {
    const [kind, name] = ['kind', 'name'].map((field) => fieldsOf(fields, ' +', field)[0] ?? '');
    if (!name || name.includes('{{')) return [];
    const roleKinds = kindsIn(kind ?? '', expand).filter((each) => /^(Cluster)?Role$/.test(each));
    return roleKinds.map((each) => ({ kind: each, name: unquoted(name) }));
  });
  return joinFootprints([...found, { binds, aggregates: /^aggregationRule:/m.test(document) }]);
}

/** Objects start at the margin, or as the items of a `List`. */
function objectIndents(document: string): string[] {
  const item = /^kind: *["']?\w*List\b[^]*?^( *)- (?:apiVersion|kind):/m.exec(document);
  return item ? ['', `${item[1]}[- ] `] : [''];
}

function fieldsOf(document: string, indent: string, name: string): string[] {
  const fields = document.matchAll(new RegExp(`^${indent}["']?${name}["']?: *(.+)$`, 'gm'));
  return [...fields].map(([, text = '']) => text.replace(/ #.*/, '').trim());
}

function kindsIn(text: string, expand: Expand): string[] {
  if (!text.includes('{{')) return [unquoted(text)].filter((word) => KIND.test(word));
  // As in `{{ if .Values.global }}Cluster{{ end }}Role`.
  const [, prefix, stem] = /^\{\{[^}]*\}\}(\w+)\{\{[^}]*\}\}(\w+)$/.exec(text) ?? [];
  if (stem) return [`${prefix}${stem}`, stem];
  const kinds = expand(text)
    .map((word) => WORKLOADS.find((kind) => kind.toLowerCase() === word) ?? word)
    .filter((word) => KIND.test(word));
  // Where a value chooses the kind of workload, its default is one of several.
  return kinds.some((kind) => WORKLOADS.includes(kind)) && text.includes('.Values') ? [...kinds, ...WORKLOADS] : kinds;
}

function place(kind: string, candidates: string[]): Partial<Footprint> {
  const builtIn = builtInKind(kind);
  const others = candidates.filter(isCustomGroup);
  const isBuiltIn = builtIn && (others.length === 0 || candidates.includes(builtIn.group));
  // A kind that is newer than the table belongs to the group that the template names.
  const groups = isBuiltIn ? [builtIn.group, ...others] : others.length > 0 ? others : candidates.filter(Boolean);
  return groups.length > 0 ? { makes: groups.map((group) => ({ group, kind })) } : { unplaced: [kind] };
}

/** Templates still name `extensions` for clusters of long ago. A custom group has a dot. */
function isCustomGroup(group: string): boolean {
  return group.includes('.') && !BUILT_IN_KINDS.some((known) => known.group === group);
}

/** Follows an expression into the values, helpers and variables that it names. */
function expander(scope: { chart: ChartContents; helpers: Map<string, string>; template: string }): Expand {
  return (expression) => {
    const texts = new Set([expression]);
    for (const text of texts) {
      for (const [, name = ''] of text.matchAll(/(?:include|template) +"([^"]+)"/g)) {
        texts.add(scope.helpers.get(name) ?? '');
      }
      for (const [, name] of text.matchAll(/\$(\w+)/g)) {
        for (const [line] of scope.template.matchAll(new RegExp(`\\$${name} *:?=.*`, 'g'))) texts.add(line);
      }
      for (const [, path = ''] of text.matchAll(/\.Values\.([\w.]+)/g)) {
        const steps = path.split('.');
        const choices = valueAt(scope.chart.schema, [...steps.flatMap((step) => ['properties', step]), 'enum']);
        const value = valueAt(scope.chart.values, steps);
        for (const [, leaf] of leavesOf([typeof value === 'string' ? value : null, choices ?? null])) {
          if (typeof leaf === 'string') texts.add(leaf);
        }
      }
    }
    return [...texts].flatMap((text) => text.match(/[\w./-]+/g) ?? []);
  };
}

function helpersIn(template: string): [string, string][] {
  return withoutComments(template)
    .split(/\{\{-? *define +"/)
    .slice(1)
    .map((body) => [body.slice(0, body.indexOf('"')), body.slice(body.indexOf('"') + 1)]);
}

function lookupsIn(template: string): Footprint['looksUp'] {
  const calls = template.matchAll(/\blookup +(?:"([^"]*)"|[$.][\w.]+|\([^)]*\)) +"(\w+)"/g);
  return [...calls].flatMap(([, apiVersion = '', kind = '']) => {
    return place(kind, [API_VERSION.exec(apiVersion)?.[1] ?? '']).makes ?? [];
  });
}

function withoutComments(template: string): string {
  return template.replace(/\{\{-? *\/\*[^]*?\*\/ *-?\}\}/g, '').replace(/^ *#.*\n/gm, '');
}

function unquoted(text: string): string {
  return text.replace(/^["']|["']$/g, '');
}
