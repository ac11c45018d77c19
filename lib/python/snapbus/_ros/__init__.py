"""The verbs that go between snapbus and the tools of ROS. They need the extra snapbus[ros]."""
