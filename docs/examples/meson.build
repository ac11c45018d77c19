foreach name : ['control', 'dashboard', 'follower', 'machine', 'market', 'reader', 'robot', 'writer']
  executable(name, name + '.c', dependencies: snapbus_dep)
endforeach
