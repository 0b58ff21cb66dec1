a: {acl: public, tags: null, list: [x, "y"], size: 2}
mixed: [{z: 1}, {k: a, m: x}, {z: 2}]
base: &base {banned: [public]}
prod:
  <<: *base
  22: [yes, n, "no", 010, 1_000, 0x1f, 1.5, 1.2.3, ~]
