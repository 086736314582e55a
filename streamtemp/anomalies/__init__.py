"""What is unusual in a stream: surprising events, the incidents that they form, and nodes whose contacts change."""
