shared: from the top of the repository
