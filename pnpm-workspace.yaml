packages:
  - packages/*
  - packages/core/test
  - tools/*

# Peer ranges on core are plain, so that a package also installs from a git URL.
linkWorkspacePackages: true
autoInstallPeers: false

# Its script only clears a quarantine flag that files from a registry do not have.
ignoredBuiltDependencies:
  - webgpu
  # Its script only prints a banner.
  - core-js

# Unpatched, a minor of core would take every package that names it as a peer from 0.x to 1.0.0.
patchedDependencies:
  '@changesets/assemble-release-plan@6.0.10': tools/packaging/patches/assemble-release-plan.patch
