// The sample resources: a MariaDB server, and a WordPress site that keeps its posts there.
import { readFile } from 'node:fs/promises';
import { expect } from 'vitest';
import { parse } from 'yaml';
import { eventually } from './cluster.ts';
import type { Namespace } from './namespace.ts';

export const DATABASE = 'database/client-x';
export const DATABASE_RELEASE = 'client-x-db';
export const DATABASE_POD = 'pod/client-x-db-0';
export const DATABASE_CLAIM = 'persistentvolumeclaim/data-client-x-db-0';
export const SITE = 'wordpress/client-x';
export const SITE_RELEASE = 'client-x';
/** The site's Service. WordPress sends requests to its own address, so that must not be outside the cluster. */
const SITE_URL = 'http://client-x';

/** Creates the sample Database, with these keys of its spec replaced. */
export async function createDatabase(namespace: Namespace, spec: object = {}): Promise<void> {
  const sample = parse(await readFile('config/samples/database.yaml', 'utf8')) as { spec: object };
  await namespace.apply({ ...sample, spec: { ...sample.spec, ...spec } });
}

export async function createSite(namespace: Namespace): Promise<void> {
  const sample = parse(await readFile('config/samples/wordpress.yaml', 'utf8')) as { spec: { configuration: object } };
  sample.spec.configuration = { ...sample.spec.configuration, siteUrl: SITE_URL };
  await namespace.apply(sample);
}

/** Runs SQL through the database's Service as the site's user, and returns the rows. The password is the Secret's. */
export async function query(namespace: Namespace, sql: string, password?: string): Promise<string[]> {
  const secret = password ?? (await namespace.secretValue(DATABASE_RELEASE, 'password'));
  const client = ['mariadb', `--host=${DATABASE_RELEASE}`, '--user=wordpress', '--skip-column-names', 'wordpress'];
  const output = await namespace.exec(DATABASE_POD, ['env', `MYSQL_PWD=${secret}`, ...client], sql);
  return output === '' ? [] : output.split('\n');
}

/** Waits until the database answers through its Service, which kube-proxy sets up shortly after the pod is ready. */
export async function untilDatabaseAnswers(namespace: Namespace): Promise<void> {
  await eventually(() => query(namespace, 'SELECT 1'));
}

/** Fills in WordPress's installation form, which creates its tables. */
export async function installWordPress(namespace: Namespace): Promise<void> {
  await eventually(async () => expect(await request(namespace, '/wp-admin/install.php')).toContain('<form'));
  const form = new URLSearchParams({
    weblog_title: 'Client X',
    user_name: 'admin',
    admin_password: 'only-for-a-test',
    admin_password2: 'only-for-a-test',
    admin_email: 'admin@example.test',
  });
  expect(await request(namespace, '/wp-admin/install.php?step=2', form)).toContain('Success!');
}

/** Asks the site for the titles of its posts. */
export async function postTitles(namespace: Namespace): Promise<string[]> {
  const body = await request(namespace, '/index.php?rest_route=/wp/v2/posts&_fields=title&orderby=title&order=asc');
  return (JSON.parse(body) as { title: { rendered: string } }[]).map(({ title }) => title.rendered);
}

/** Sends a request to the site's Service from one of its pods, and returns the body. A form makes it a POST. */
function request(namespace: Namespace, path: string, form?: URLSearchParams): Promise<string> {
  const post = form && {
    method: 'POST',
    header: 'Content-Type: application/x-www-form-urlencoded',
    content: `${form}`,
  };
  const options = JSON.stringify({ http: { ...post, timeout: 300, ignore_errors: true } });
  const php = 'echo file_get_contents($argv[1], false, stream_context_create(json_decode($argv[2], true)));';
  return namespace.exec('deployment/client-x', ['php', '-r', php, SITE_URL + path, options]);
}
