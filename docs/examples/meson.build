foreach name : ['changes', 'commands', 'control', 'dashboard', 'failover', 'follower', 'machine',
                'market', 'message', 'reader', 'robot', 'sensor', 'writer']
  executable(name, name + '.c', dependencies: snapbus_dep)
endforeach
