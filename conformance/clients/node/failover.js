// Takes node-zookeeper-client through one crash of the servers. runScenarios in scenarios_test.go reads the output.
'use strict';

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { promisify } = require('node:util');
const { ACL, CreateMode, Event, Exception, State, createClient } = require('node-zookeeper-client');

const call = (client, method, ...args) => promisify(client[method]).apply(client, args);
const refused = (promise, code) => assert.rejects(promise, { code });
const text = async (client, path) => String(await call(client, 'getData', path));

const events = [];
const onEvent = (event) => events.push([event.type, event.path]);
let zk, other, session;

async function until(condition) {
  for (const deadline = Date.now() + 60_000; !condition(); await sleep(10)) {
    assert.ok(Date.now() < deadline, `still not ${condition}`);
  }
}

async function openSession() {
  const client = createClient(process.argv[2], { sessionTimeout: 40_000, spinDelay: 100 });
  client.connect();
  await until(() => client.getState() === State.SYNC_CONNECTED);
  return client;
}

const steps = {
  async calls() {
    zk = await openSession();
    await call(zk, 'create', '/app');
    await refused(call(zk, 'create', '/app'), Exception.NODE_EXISTS);
    assert.equal(await call(zk, 'create', '/app/job-', CreateMode.PERSISTENT_SEQUENTIAL), '/app/job-0000000000');
    assert.equal((await call(zk, 'setData', '/app', Buffer.from('one'), 0)).numChildren, 1);
    await refused(call(zk, 'setData', '/app', Buffer.from('two'), 0), Exception.BAD_VERSION);
    await refused(call(zk, 'remove', '/app'), Exception.NOT_EMPTY);
    assert.deepEqual(await call(zk, 'getChildren', '/app'), ['job-0000000000']);
    assert.equal(await text(zk, '/app'), 'one');
  },

  async multi() {
    const txn = () => zk.transaction().setData('/app', Buffer.from('two')).check('/app', 2).remove('/app/job-0000000000');
    assert.equal((await call(txn(), 'commit'))[0].stat.version, 2);
    await refused(call(txn(), 'commit'), Exception.BAD_VERSION);
  },

  async same_session() {
    session = Buffer.from(zk.getSessionId());
    await call(zk, 'create', '/alive', CreateMode.EPHEMERAL);
    zk.addAuthInfo('digest', Buffer.from('alice:secret'));
    await call(zk, 'create', '/private', Buffer.from('hers'), ACL.CREATOR_ALL_ACL);
    await call(zk, 'getData', '/app', onEvent);
    await call(zk, 'getChildren', '/app', onEvent);
    assert.equal(await call(zk, 'exists', '/app/late', onEvent), null);
    let reconnected = false;
    zk.on('connected', () => (reconnected = true));

    console.log('CRASH');
    await once(process.stdin, 'data');
    await until(() => reconnected && zk.getState() === State.SYNC_CONNECTED);
    assert.deepEqual(zk.getSessionId(), session);
    assert.equal(await text(zk, '/app'), 'two');
    assert.equal((await call(zk, 'exists', '/app')).version, 2);
  },

  async digest() {
    other = await openSession();
    assert.equal(await text(zk, '/private'), 'hers');
    await refused(text(other, '/private'), Exception.NO_AUTH);
  },

  async watches() {
    assert.deepEqual(events, []);
    await call(other, 'setData', '/app', Buffer.from('three'), 2);
    await call(other, 'create', '/app/late');
    await until(() => events.length >= 3);
    assert.deepEqual(events.splice(0), [
      [Event.NODE_DATA_CHANGED, '/app'],
      [Event.NODE_CREATED, '/app/late'],
      [Event.NODE_CHILDREN_CHANGED, '/app'],
    ]);
  },

  async ephemeral() {
    assert.deepEqual((await call(other, 'exists', '/alive', onEvent)).ephemeralOwner, session);
    zk.close();
    await until(() => events.length > 0);
    assert.deepEqual(events, [[Event.NODE_DELETED, '/alive']]);
  },
};

(async () => {
  console.log('PLAN', ...Object.keys(steps));
  for (const [name, step] of Object.entries(steps)) {
    await step();
    console.log('PASS', name);
  }
  other.close();
  process.stdin.destroy();
})();
